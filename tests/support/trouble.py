"""A scripted model behind a provider that has trouble, of the kinds that real ones have."""

import json
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.model import ScriptedModel, example

OVERLOADED = {
    "/v1/messages": {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}},
    "/v1/chat/completions": {"error": {"code": "server_is_overloaded", "message": "Overloaded"}},
    "/v1/responses": {
        "type": "response.failed",
        "response": {"status": "failed", "error": {"code": "server_is_overloaded", "message": "Overloaded"}},
    },
}
_FIRST_WORDS = {"/v1/messages": 3, "/v1/chat/completions": 1, "/v1/responses": 4}  # events up to there


def status(code, message, headers=None, content_type="application/json"):
    def answer(handler, path, request):
        error = json.dumps({"type": "error", "error": {"type": "api_error", "message": message}})
        body = message if content_type == "text/html" else error
        handler.send(code, body.encode(), {"Content-Type": content_type, **(headers or {})})

    return answer


def overloaded(midway):
    """Under status 200: in place of the model's first words, or after them."""

    def answer(handler, path, request):
        if not request.get("stream"):
            error = OVERLOADED[path].get("response", OVERLOADED[path])
            return handler.answer(200, "application/json", json.dumps(error))
        events = example["PROTOCOLS"][path](example["Turn"](request, "Let me", None))[1]
        opening = events[: _FIRST_WORDS[path] if midway else "type" in events[0]]
        stream = example["event_stream"]([*opening, OVERLOADED[path]]).removesuffix("data: [DONE]\n\n")
        return handler.answer(200, "text/event-stream", stream)

    return answer


def error_without_code(handler, path, request):
    handler.answer(200, "application/json", json.dumps({"error": {"message": "Provider returned error"}}))


def reset(handler, path, request):
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.close_connection = True


def silence(handler, path, request):
    handler.server.closing.wait()


@dataclass(frozen=True)
class Trouble:
    outcome: str  # solved, held or disturbed
    answer: Callable
    seconds: float = float("inf")  # from the first request that meets it
    times: float = float("inf")
    spares_ping: bool = False


RATE_LIMIT = "Rate limit reached for requests"
TROUBLES = {
    "one-429": Trouble("solved", status(429, RATE_LIMIT), times=1),
    "429-for-45-s": Trouble("solved", status(429, RATE_LIMIT, {"Retry-After": "2"}), seconds=45),
    "one-overload-event": Trouble("solved", overloaded(midway=False), times=1),
    "529-for-75-s": Trouble("solved", status(529, "Overloaded"), seconds=75),
    "403-page-for-1-s": Trouble("solved", status(403, "<h1>Forbidden</h1>", None, "text/html"), seconds=1),
    "one-reset": Trouble("solved", reset, times=1),
    "429-for-ever": Trouble("held", status(429, "Daily quota exceeded")),
    "error-under-200": Trouble("held", error_without_code),
    "529-but-for-the-ping": Trouble("disturbed", status(529, "Overloaded"), spares_ping=True),
    "402-but-for-the-ping": Trouble("disturbed", status(402, "This needs more credits"), spares_ping=True),
    "400-but-for-the-ping": Trouble("disturbed", status(400, "max_tokens is too large"), spares_ping=True),
    "overload-midway": Trouble("disturbed", overloaded(midway=True), spares_ping=True),
    "no-answer": Trouble("disturbed", silence, spares_ping=True),
}


class TroubledModel(ScriptedModel):
    """`pace` shortens the times of trouble, and `spared` requests are answered before it begins."""

    def __init__(self, replies=("Hello",), trouble=None, pace=1, spared=0, **options):
        super().__init__(replies, **options)
        self.trouble, self.met = trouble, 0
        self.closing = threading.Event()
        self._pace, self._spared, self._began = pace, spared, None

    def __exit__(self, *exception):
        self.closing.set()
        super().__exit__(*exception)

    def intercept(self, handler, path, request):
        trouble, is_ping = self.trouble, example["PROBE"] in (request.get("messages"), request.get("input"))
        if not trouble or path not in OVERLOADED or len(self.requests) < self._spared:
            return False
        self._began = self._began or time.monotonic()
        is_over = self.met >= trouble.times or time.monotonic() - self._began > trouble.seconds * self._pace
        if is_over or (is_ping and trouble.spares_ping):
            return False
        self.met += 1
        trouble.answer(handler, path, request)
        return True
