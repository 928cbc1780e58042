"""Deciding that the endpoint is down. A failed request only raises a suspicion; probes settle it."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from proctor.api.ledger import Outage
from proctor.gateway.account import Account
from proctor.gateway.probe import Finding, State, probe
from proctor.gateway.provider import Provider
from proctor.gateway.routes import Route

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Patience:
    """Waiting times, in seconds."""

    failure: float = 60  # of failing probes, before an outage
    silence: float = 900  # of no answer at all; a server with one slot may just be busy with the agent
    pause: float = 2  # between probes, and before a request is sent again
    probe: float = 60
    last_probe: float = 4
    reader: float = 60  # for an agent that has stopped reading its answer


class Health:
    def __init__(self, provider: Provider, account: Account, patience: Patience) -> None:
        self._provider = provider
        self._account = account
        self._patience = patience
        self._served: set[Route] = set()
        self._heard_at = 0.0
        self._inquiry: asyncio.Task[bool] | None = None
        self._setback: Finding | None = None  # of the open inquiry

    def heard_from(self, route: Route) -> None:
        """Notes a good answer to the agent, which outweighs probes that fail meanwhile."""
        if route.probe:
            self._served.add(route)
            self._heard_at = time.monotonic()

    def suspect(self) -> asyncio.Future[bool]:
        """Ends once the endpoint works or an outage is recorded, and says whether any probe failed."""
        if not self._inquiry or self._inquiry.done():
            self._setback = None
            self._inquiry = asyncio.create_task(self._inquire())
        return asyncio.shield(self._inquiry)

    @contextmanager
    def awaiting_answer(self) -> Iterator[None]:
        watchdog = asyncio.create_task(self._suspect_silence())
        try:
            yield
        finally:
            watchdog.cancel()

    async def settle(self) -> None:
        """Gives an open suspicion one last probe: the agent may have given up because of an outage."""
        if not self._inquiry or not self._inquiry.cancel():
            return
        finding = await probe(self._provider, self._patience.last_probe, tuple(self._served))
        if finding.state is State.SILENT:
            # This probe was too short to prove anything, so the one before it decides.
            if not self._setback or (self._setback.state is State.SILENT and self._served):
                return
            finding = self._setback
        if finding.state is not State.ALIVE:
            self._declare(finding)

    async def _suspect_silence(self) -> None:
        while True:
            await asyncio.sleep(self._patience.failure)
            if time.monotonic() - self._heard_at >= self._patience.failure:
                self.suspect()

    async def _inquire(self) -> bool:
        opened_at = time.monotonic()
        while not (self._account.outage or self._account.budget_spent):
            finding = await probe(self._provider, self._patience.probe, tuple(self._served))
            log.info("Probe: %s", finding.message)
            if finding.state is State.ALIVE:
                break
            self._setback = finding
            if time.monotonic() - max(opened_at, self._heard_at) >= self._patience_with(finding.state):
                self._declare(finding)
                break
            await asyncio.sleep(self._patience.pause)
        return self._setback is not None

    def _patience_with(self, state: State) -> float:
        if state is State.KEY_REJECTED:
            return 0
        return self._patience.silence if state is State.SILENT else self._patience.failure

    def _declare(self, finding: Finding) -> None:
        rejected = finding.state is State.KEY_REJECTED
        outage = Outage(cause="KeyRejected" if rejected else "Unavailable", message=finding.message)
        self._account.record_outage(outage)
