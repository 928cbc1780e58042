"""The example's scripted model server, in a thread."""

import runpy
from dataclasses import dataclass
from pathlib import Path

from tests.support.serving import BackgroundServer, QuietHandler

example = runpy.run_path(str(Path(__file__).parents[2] / "examples/scripted-model/server.py"))


@dataclass
class Request:
    path: str
    headers: dict  # with lower-case names
    body: dict


class _Handler(QuietHandler, example["Handler"]):
    def respond(self, path, request):
        if not self.server.intercept(self, path, request):
            super().respond(path, request)


class ScriptedModel(BackgroundServer, example["ModelServer"]):
    """`with ScriptedModel(["Hello"], host=..., key=...) as model:` serves at `model.url`, without /v1.

    At any time a test may set `key`, call `play` with a new script, or set `status` (and `message`) to
    fail every request, probes included. `requests` has the agent's requests, and `probes` the gateway's.
    """

    def __init__(self, replies=("Hello",), *, host="127.0.0.1", key=None):
        super().__init__((host, 0), list(replies), key)
        self.RequestHandlerClass = _Handler
        self.status = None
        self.message = "The scripted model is down"
        self.requests = []
        self.probes = []

    def play(self, replies):
        self.script = example["Script"](list(replies))

    def intercept(self, handler, path, request):
        """A subclass may answer in the script's place, and says whether it has."""
        return False

    def reply_to(self, path, headers, request):
        is_probe = example["PROBE"] in (request.get("messages"), request.get("input"))
        (self.probes if is_probe else self.requests).append(Request(path, headers, request))
        if self.status:
            return {"status": self.status, "text": self.message}
        return super().reply_to(path, headers, request)
