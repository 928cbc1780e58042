"""Prometheus series. They are worked out from the live objects at each scrape, and so go with them."""
