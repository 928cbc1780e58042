"""Whether the endpoint is down. A failed request only raises a suspicion, and probes settle it.

A probe is the gateway's own request, with nothing of the agent's in it.
"""

import asyncio
import json
import logging
import re
import signal
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from proctor.api.base import Json
from proctor.api.ledger import Outage
from proctor.api.plan import Upstream
from proctor.gateway.provider import CONNECTION_ERRORS, Provider, Route
from proctor.gateway.usage import LedgerFile
from proctor.inside import paths

log = logging.getLogger(__name__)

_MAX_MESSAGE = 400
_LONGEST_PAUSE = 60

# Some providers give these under 400 or 429. A plain rate limit may mention quotas and billing too.
_BAD_KEY = re.compile(rb"api[ _]key[ _](not valid|invalid)|(incorrect|invalid)[ _]api[ _]key", re.I)
_NO_CREDIT_OR_MODEL = re.compile(
    rb"insufficient[ _](quota|balance|credit|funds)|credit balance|billing_(error|hard_limit|not_active)"
    rb"|budget_exceeded|api usage limits|model_not_found|invalid model|not a valid model",
    re.I,
)


class EndpointState(Enum):
    ALIVE = auto()
    KEY_REJECTED = auto()
    NOT_FOUND = auto()
    FAILING = auto()
    SILENT = auto()


@dataclass(frozen=True)
class ProbeResult:
    state: EndpointState
    message: str


def is_model_answer(status: int, content_type: str) -> bool:
    # A wrong baseURL often leads to a web page that says 200 to everything.
    return status // 100 == 2 and content_type != "text/html"


def state_of_error(status: int, body: bytes) -> EndpointState:
    """What an error would say of the endpoint, if the request was sound."""
    if status in (401, 403) or (status == 400 and _BAD_KEY.search(body)):
        return EndpointState.KEY_REJECTED
    if status < 400 or status in (404, 405, 410):
        return EndpointState.NOT_FOUND
    if status >= 500 or status in (402, 407, 408) or _NO_CREDIT_OR_MODEL.search(body):
        return EndpointState.FAILING
    return EndpointState.ALIVE


def describe_failure(provider: Provider, route: Route, error: Exception) -> str:
    return _brief(provider, f"{provider.url(route)} cannot be reached: {str(error) or type(error).__name__}")


async def probe(provider: Provider, seconds: float, served: Collection[Route] = ()) -> ProbeResult:
    """Asks the routes known to be `served`, or else all: few endpoints serve both of OpenAI's."""
    results = []
    for route in served or provider.routes:
        if route.probe:
            result = await _ask(provider, route, seconds)
            if result.state in (EndpointState.ALIVE, EndpointState.SILENT):
                return result
            results.append(result)
    return next((result for result in results if result.state is not EndpointState.NOT_FOUND), results[0])


async def _ask(provider: Provider, route: Route, seconds: float) -> ProbeResult:
    request = memoryview(json.dumps({"model": provider.model, **(route.probe or {})}).encode())
    url, limit = provider.url(route), asyncio.timeout(seconds)
    try:
        async with limit, provider.post(route, [request], {}, {}) as response:
            body = await provider.masked_body(response)
    except CONNECTION_ERRORS as error:
        if limit.expired():
            return ProbeResult(EndpointState.SILENT, f"{url} gives no answer")
        return ProbeResult(EndpointState.FAILING, describe_failure(provider, route, error))
    status, details = response.status, _error_in(body)
    if is_model_answer(status, response.content_type):
        if not details:
            return ProbeResult(EndpointState.ALIVE, f"{url} answered {status}")
        # A router says 200 before it has asked the model, and gives the true status in the body.
        status = details["code"] if details.get("code") in range(400, 600) else 400
    words = details.get("message") or body.decode(errors="replace")
    return ProbeResult(state_of_error(status, body), _brief(provider, f"{url} answered {status}: {words}"))


def _error_in(body: bytes) -> Json:
    try:
        return dict(json.loads(body)["error"])
    except (ValueError, TypeError, KeyError):
        return {}


def _brief(provider: Provider, message: str) -> str:
    return " ".join(provider.mask.text(message).split())[:_MAX_MESSAGE]


@dataclass(frozen=True)
class GatewayTimeouts:
    """Waiting times, in seconds."""

    failure: float = 60  # of failing probes, before an outage
    silence: float = 900  # of no answer at all; a server with one slot may just be busy with the agent
    pause: float = 2  # between probes, and before a request is sent again
    probe: float = 60
    last_probe: float = 4
    reader: float = 60  # for an agent that has stopped reading its answer


class Health:
    def __init__(self, provider: Provider, ledger: LedgerFile, timeouts: GatewayTimeouts) -> None:
        self._provider = provider
        self._ledger = ledger
        self._timeouts = timeouts
        self._served: set[Route] = set()
        self._heard_at = 0.0
        self._probing: asyncio.Task[bool] | None = None
        self._last_failure: ProbeResult | None = None  # of the probing that is under way

    def heard_from(self, route: Route) -> None:
        """Notes a good answer to the agent, which outweighs probes that fail meanwhile."""
        if route.probe:
            self._served.add(route)
            self._heard_at = time.monotonic()

    def suspect(self) -> asyncio.Future[bool]:
        """Ends once the endpoint works or an outage is recorded, and says whether any probe failed."""
        if not self._probing or self._probing.done():
            self._last_failure = None
            self._probing = asyncio.create_task(self._probe_until_settled())
        return asyncio.shield(self._probing)

    @contextmanager
    def awaiting_answer(self) -> Iterator[None]:
        watchdog = asyncio.create_task(self._suspect_silence())
        try:
            yield
        finally:
            watchdog.cancel()

    async def settle(self) -> None:
        """Gives an open suspicion one last probe: the agent may have given up because of an outage."""
        if not self._probing or not self._probing.cancel():
            return
        result = await probe(self._provider, self._timeouts.last_probe, tuple(self._served))
        if result.state is EndpointState.SILENT:
            # This probe was too short to prove anything, so the one before it decides.
            if not self._last_failure or (self._last_failure.state is EndpointState.SILENT and self._served):
                return
            result = self._last_failure
        if result.state is not EndpointState.ALIVE:
            self._declare(result)

    async def _suspect_silence(self) -> None:
        while True:
            await asyncio.sleep(self._timeouts.failure)
            if time.monotonic() - self._heard_at >= self._timeouts.failure:
                self.suspect()

    async def _probe_until_settled(self) -> bool:
        opened_at = time.monotonic()
        while not (self._ledger.outage or self._ledger.budget_spent):
            result = await probe(self._provider, self._timeouts.probe, tuple(self._served))
            log.info("Probe: %s", result.message)
            if result.state is EndpointState.ALIVE:
                break
            self._last_failure = result
            if time.monotonic() - max(opened_at, self._heard_at) >= self._timeout_for(result.state):
                self._declare(result)
                break
            await asyncio.sleep(self._timeouts.pause)
        return self._last_failure is not None

    def _timeout_for(self, state: EndpointState) -> float:
        if state is EndpointState.KEY_REJECTED:
            return 0
        return self._timeouts.silence if state is EndpointState.SILENT else self._timeouts.failure

    def _declare(self, result: ProbeResult) -> None:
        rejected = result.state is EndpointState.KEY_REJECTED
        outage = Outage(cause="KeyRejected" if rejected else "Unavailable", message=result.message)
        self._ledger.record_outage(outage)


def await_recovery(upstream: Upstream, *, secrets: Path = paths.SECRETS) -> None:
    """For a held run: returns once the endpoint works. SIGTERM exits with 143, which is no recovery."""

    async def unless_terminated() -> None:
        probing = asyncio.create_task(probe_until_alive(upstream, secrets, GatewayTimeouts()))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, probing.cancel)
        await probing

    try:
        asyncio.run(unless_terminated())
    except asyncio.CancelledError:
        sys.exit(128 + signal.SIGTERM)


async def probe_until_alive(upstream: Upstream, secrets: Path, timeouts: GatewayTimeouts) -> None:
    pause = timeouts.pause
    async with aclosing(Provider(upstream, secrets)) as provider:
        while True:
            result = await probe(provider, timeouts.probe)
            print(result.message, flush=True)
            if result.state is EndpointState.ALIVE:
                return
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
