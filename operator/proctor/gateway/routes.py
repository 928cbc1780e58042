"""The only requests that reach an endpoint."""

from dataclasses import dataclass

from proctor.api.agent import Protocol
from proctor.api.base import Json


@dataclass(frozen=True, eq=False)
class Route:
    path: str  # on the gateway
    suffix: str  # after the endpoint's baseURL
    probe: Json | None = None  # the gateway's own smallest request, where the route generates text
    spends_tokens: bool = True


_PING = [{"role": "user", "content": "ping"}]

# Reasoning models refuse `max_tokens` in a chat, and Responses refuses a limit under 16.
CHAT = Route("/v1/chat/completions", "/chat/completions", {"messages": _PING, "max_completion_tokens": 16})
RESPONSES = Route("/v1/responses", "/responses", {"input": _PING, "max_output_tokens": 16, "store": False})
COMPACT = Route("/v1/responses/compact", "/responses/compact")  # Codex calls it once its context is full
MESSAGES = Route("/v1/messages", "/v1/messages", {"messages": _PING, "max_tokens": 16})
COUNT_TOKENS = Route("/v1/messages/count_tokens", "/v1/messages/count_tokens", spends_tokens=False)

ROUTES = {Protocol.OPENAI: (CHAT, RESPONSES, COMPACT), Protocol.ANTHROPIC: (MESSAGES, COUNT_TOKENS)}
