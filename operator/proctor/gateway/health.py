"""Whether the endpoint is down. A failed request only raises a suspicion, and probes settle it.

A probe is the gateway's own request, with nothing of the agent's in it.
"""

import asyncio
import itertools
import json
import logging
import signal
import sys
import time
from collections.abc import Collection
from contextlib import aclosing
from pathlib import Path

from proctor.api.ledger import Outage
from proctor.api.plan import Upstream
from proctor.gateway import failures
from proctor.gateway.failures import Failure, FailureKind
from proctor.gateway.ledger import LedgerFile
from proctor.gateway.provider import CONNECTION_ERRORS, Provider, Route
from proctor.gateway.timeouts import GatewayTimeouts
from proctor.inside import paths

log = logging.getLogger(__name__)


async def probe(provider: Provider, seconds: float, served: Collection[Route] = ()) -> Failure | None:
    """Asks the routes known to be `served`, or else all: few endpoints serve both of OpenAI's."""
    found = []
    for route in served or provider.routes:
        if route.probe:
            failure = await _ask(provider, route, seconds)
            if not (failure and failure.kind.may_pass):  # only a living model finds fault with a request
                return None
            if failure.kind is FailureKind.SILENT:
                return failure
            found.append(failure)
    return next((failure for failure in found if failure.kind is not FailureKind.NOT_FOUND), found[0])


async def _ask(provider: Provider, route: Route, seconds: float) -> Failure | None:
    request = memoryview(json.dumps({"model": provider.model, **(route.probe or {})}).encode())
    limit = asyncio.timeout(seconds)
    try:
        async with limit, provider.post(route, [request], {}, {}) as response:
            body = await provider.masked_body(response)
    except CONNECTION_ERRORS as error:
        if limit.expired():
            return Failure(FailureKind.SILENT, f"{provider.url(route)} gives no answer")
        return failures.of_connection(provider, route, error)
    if not failures.is_model_answer(response.status, response.content_type):
        return failures.of_answer(provider, route, response.status, response.headers, body)
    return failures.of_error_in_answer(provider, route, body) if failures.error_in(body) else None


class Health:
    def __init__(self, provider: Provider, ledger: LedgerFile, timeouts: GatewayTimeouts) -> None:
        self._provider = provider
        self._ledger = ledger
        self._timeouts = timeouts
        self._served: set[Route] = set()
        self._heard_at = 0.0
        self._probing: asyncio.Task[None] | None = None

    @property
    def is_in_doubt(self) -> bool:
        """A suspicion is open: no probe has passed since it was raised."""
        return self._probing is not None and not self._probing.done()

    def heard_from(self, route: Route) -> None:
        """Notes a good answer to the agent, which outweighs probes that fail meanwhile."""
        if route.probe:
            self._served.add(route)
            self._heard_at = time.monotonic()

    def suspect(self) -> None:
        if not self.is_in_doubt:
            self._probing = asyncio.create_task(self._probe_until_settled())

    def suspect_silence(self, since: float) -> None:
        timeouts = self._timeouts
        if time.monotonic() - max(since, self._heard_at) >= min(timeouts.probe, timeouts.outage):
            self.suspect()

    def stop(self) -> None:
        if self._probing:
            self._probing.cancel()

    async def _probe_until_settled(self) -> None:
        opened_at, timeouts = time.monotonic(), self._timeouts
        rejected_since = None
        for count in itertools.count(1):
            if self._ledger.is_closed or self._heard_at > opened_at:
                return
            if not (failure := await probe(self._provider, timeouts.probe, tuple(self._served))):
                return
            log.info("Probe: %s", failure.message)
            now, rejected = time.monotonic(), failure.kind is FailureKind.KEY_REJECTED
            if rejected:
                rejected_since = rejected_since or now
                left = rejected_since + timeouts.recheck - now
            else:
                rejected_since, silent = None, failure.kind is FailureKind.SILENT
                left = opened_at + (timeouts.silence if silent else timeouts.outage) - now
            if left <= 0 and self._heard_at <= opened_at:
                cause = "KeyRejected" if rejected else "Unavailable"
                self._ledger.record_outage(Outage(cause=cause, message=failure.message))
                return
            await asyncio.sleep(min(timeouts.pause(count), left))


def await_recovery(upstream: Upstream, *, secrets: Path = paths.SECRETS) -> bool:
    """For a held run: returns once the endpoint works, and says whether it did at once.

    SIGTERM exits with 143, which is no recovery.
    """

    async def unless_terminated() -> bool:
        probing = asyncio.create_task(probe_until_alive(upstream, secrets, GatewayTimeouts()))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, probing.cancel)
        return await probing

    try:
        return asyncio.run(unless_terminated())
    except asyncio.CancelledError:
        sys.exit(128 + signal.SIGTERM)


async def probe_until_alive(upstream: Upstream, secrets: Path, timeouts: GatewayTimeouts) -> bool:
    count = 0
    async with aclosing(Provider(upstream, secrets)) as provider:
        while failure := await probe(provider, timeouts.probe):
            print(failure.message, flush=True)
            count += 1
            await asyncio.sleep(timeouts.pause(count))
    return not count
