"""The model gateway: it holds the key, counts tokens, and alone decides that an endpoint is down."""
