"""The gateway's own request, which has nothing of the agent's in it, and what answers mean."""

import asyncio
import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

from proctor.api.base import Json
from proctor.gateway.provider import CONNECTION_ERRORS, Provider
from proctor.gateway.routes import Route

_MAX_MESSAGE = 400

# Some providers give these under 400 or 429. A plain rate limit may mention quotas and billing too.
_BAD_KEY = re.compile(rb"api[ _]key[ _](not valid|invalid)|(incorrect|invalid)[ _]api[ _]key", re.I)
_NO_CREDIT_OR_MODEL = re.compile(
    rb"insufficient[ _](quota|balance|credit|funds)|credit balance|billing_(error|hard_limit|not_active)"
    rb"|budget_exceeded|api usage limits|model_not_found|invalid model|not a valid model",
    re.I,
)


class State(Enum):
    ALIVE = auto()
    KEY_REJECTED = auto()
    NOT_FOUND = auto()
    FAILING = auto()
    SILENT = auto()


@dataclass(frozen=True)
class Finding:
    state: State
    message: str


def is_model_answer(status: int, content_type: str) -> bool:
    # A wrong baseURL often leads to a web page that says 200 to everything.
    return status // 100 == 2 and content_type != "text/html"


def state_of_error(status: int, body: bytes) -> State:
    """What an error would say of the endpoint, if the request was sound."""
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(body)):
        return State.KEY_REJECTED
    if status < 400 or status in (404, 405, 410):
        return State.NOT_FOUND
    if status >= 500 or status in (402, 407, 408) or _NO_CREDIT_OR_MODEL.search(body):
        return State.FAILING
    return State.ALIVE


def describe_failure(provider: Provider, route: Route, error: Exception) -> str:
    return _brief(provider, f"{provider.url(route)} cannot be reached: {str(error) or type(error).__name__}")


async def probe(provider: Provider, seconds: float, served: Collection[Route] = ()) -> Finding:
    """Asks the routes known to be `served`, or else all: few endpoints serve both of OpenAI's."""
    findings = []
    for route in served or provider.routes:
        if route.probe:
            finding = await _ask(provider, route, seconds)
            if finding.state in (State.ALIVE, State.SILENT):
                return finding
            findings.append(finding)
    return next((finding for finding in findings if finding.state is not State.NOT_FOUND), findings[0])


async def _ask(provider: Provider, route: Route, seconds: float) -> Finding:
    request = memoryview(json.dumps({"model": provider.model, **(route.probe or {})}).encode())
    url, limit = provider.url(route), asyncio.timeout(seconds)
    try:
        async with limit, provider.post(route, [request], {}, {}) as response:
            body = await provider.masked_body(response)
    except CONNECTION_ERRORS as error:
        if limit.expired():
            return Finding(State.SILENT, f"{url} gives no answer")
        return Finding(State.FAILING, describe_failure(provider, route, error))
    status, details = response.status, _error_in(body)
    if is_model_answer(status, response.content_type):
        if not details:
            return Finding(State.ALIVE, f"{url} answered {status}")
        # A router says 200 before it has asked the model, and gives the true status in the body.
        status = details["code"] if details.get("code") in range(400, 600) else 400
    words = details.get("message") or body.decode(errors="replace")
    return Finding(state_of_error(status, body), _brief(provider, f"{url} answered {status}: {words}"))


def _error_in(body: bytes) -> Json:
    try:
        return dict(json.loads(body)["error"])
    except (ValueError, TypeError, KeyError):
        return {}


def _brief(provider: Provider, message: str) -> str:
    return " ".join(provider.mask.text(message).split())[:_MAX_MESSAGE]
