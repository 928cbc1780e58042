"""The model gateway: it holds the key, counts tokens, and alone decides that an endpoint is down."""

from proctor.gateway.recovery import await_recovery
from proctor.gateway.server import serve
from proctor.gateway.turns import serve_in_turn

__all__ = ["await_recovery", "serve", "serve_in_turn"]
