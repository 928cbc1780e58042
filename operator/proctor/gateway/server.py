"""The sidecar's life: for each phase it listens, writes the ledger, and settles it at the end."""

import asyncio
import logging
import os
import signal
import socket
import time
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from aiohttp import web

from proctor.api.ledger import Ledger
from proctor.api.plan import Upstream
from proctor.gateway.health import Health
from proctor.gateway.ledger import LedgerFile
from proctor.gateway.provider import Provider
from proctor.gateway.proxy import MAX_PARALLEL_REQUESTS, Proxy
from proctor.gateway.timeouts import GatewayTimeouts
from proctor.inside import paths, presence
from proctor.transcripts.writer import TranscriptWriter

# An agent that could use up the gateway's file descriptors could make its probes fail.
MAX_CONNECTIONS = 2 * MAX_PARALLEL_REQUESTS
_TICK_SECONDS = 0.05
_REQUEST_SECONDS = 2  # that an open connection has to bring its request, once the gateway is told to end


class Recording(NamedTuple):
    """Where a phase's transcript goes."""

    file: Path
    step: str | None = None


def serve(upstreams: list[Upstream | None], recordings: list[Recording]) -> None:
    """Serves each phase's upstream until that phase ends. SIGTERM waits for the requests in flight."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    asyncio.run(_Sidecar(upstreams, recordings).run())


class _Sidecar:
    def __init__(self, upstreams: list[Upstream | None], recordings: list[Recording]) -> None:
        self._upstreams, self._recordings = upstreams, recordings
        self._terminated = False

    async def run(self) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, setattr, self, "_terminated", True)
        if not await _until(lambda: self._terminated or _has_started(), presence.START_SECONDS):
            return
        for number, upstream in enumerate(self._upstreams):
            if not (_has_started() and await self._serve_phase(number, upstream)):
                return
        await _until(lambda: self._terminated or not presence.is_supervised())
        await _until(lambda: self._terminated, presence.END_SECONDS)

    async def _serve_phase(self, number: int, upstream: Upstream | None) -> bool:
        """False if it has to be left to the next life."""
        state = paths.gateway_folder(number)
        if (state / paths.CLOSED).exists():  # a restart must not open it again
            return True
        state.mkdir(exist_ok=True)

        def is_over() -> bool:
            return presence.has_ended(number) or not presence.is_held(presence.TASK)

        upstream = upstream and self._with_rest_of_budget(number, upstream)
        if not upstream:
            await _until(lambda: is_over() or self._terminated)
        elif listener := await _receive_port(state, lambda: is_over() or self._terminated):
            timeouts = GatewayTimeouts(outage=upstream.outage_seconds)
            async with listening(
                upstream, listener, state, paths.SECRETS, self._recordings[number], timeouts
            ) as gateway:
                await _until(lambda: is_over() or (self._terminated and gateway.proxy.is_idle))
                if not is_over():
                    await gateway.drain(is_over)
                if is_over():
                    await gateway.settle(lambda: not presence.is_supervised())
        elif is_over() and (state / paths.LEDGER).exists():  # the phase ended while the gateway was away
            LedgerFile(state, upstream.token_budget, GatewayTimeouts.hang).save()
        if is_over():
            (state / paths.CLOSED).touch()
        return (state / paths.CLOSED).exists()

    def _with_rest_of_budget(self, number: int, upstream: Upstream) -> Upstream:
        """The steps of a task share one budget."""
        if (budget := upstream.token_budget) is None:
            return upstream
        for earlier in (n for n in range(number) if self._upstreams[n] == upstream):
            if (file := paths.gateway_folder(earlier) / paths.LEDGER).exists():
                ledger = Ledger.model_validate_json(file.read_bytes())
                budget -= ledger.usage.tokens - ledger.wasted_tokens
        return upstream.but(token_budget=max(budget, 0))


def _has_started() -> bool:
    return paths.gateway_folder(0).exists() or presence.is_supervised()


async def _until(condition: Callable[[], bool], seconds: float = float("inf")) -> bool:
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        await asyncio.sleep(_TICK_SECONDS)
    return holds


async def _receive_port(state: Path, give_up: Callable[[], bool]) -> socket.socket | None:
    """See `presence.GatewayPort`."""
    name, wish = f"\0proctor-{os.urandom(8).hex()}", state / paths.MAILBOX
    with presence.hold(name) as mailbox:
        mailbox.setblocking(False)
        wish.write_text(name)
        try:
            while not give_up():
                with suppress(OSError):
                    for descriptor in socket.recv_fds(mailbox, 1, 1)[1]:
                        listener = socket.socket(fileno=descriptor)
                        if listener.getsockname() == paths.GATEWAY_ADDRESS:  # the task can send one too
                            return listener
                await asyncio.sleep(_TICK_SECONDS)
        finally:
            wish.unlink()
    return None


class Gateway:
    def __init__(
        self, provider: Provider, ledger: LedgerFile, recording: Recording, timeouts: GatewayTimeouts
    ) -> None:
        self._ledger, self._timeouts = ledger, timeouts
        self._health = Health(provider, ledger, timeouts)
        transcript = TranscriptWriter(recording.file, provider.mask, recording.step)
        self.proxy = Proxy(provider, ledger, self._health, transcript, timeouts)
        self._http = web.Server(
            self.proxy.handle, access_log=None, auto_decompress=False, read_bufsize=1 << 16
        )

    async def start(self, listener: socket.socket) -> None:
        self._server = await asyncio.get_running_loop().create_server(
            self._connection, sock=listener, backlog=1024
        )
        self._listener, self._checking = listener, asyncio.create_task(self._check())

    async def drain(self, give_up: Callable[[], bool]) -> None:
        """Answers the connections that it has accepted. New ones wait in the port for the next life."""
        # Closing the server would drop those that asyncio has accepted and not yet handed over.
        asyncio.get_running_loop().remove_reader(self._listener)
        await asyncio.sleep(_TICK_SECONDS)
        await _until(lambda: give_up() or not self._http.connections, _REQUEST_SECONDS)
        await _until(lambda: give_up() or self.proxy.is_idle)

    async def settle(self, give_up: Callable[[], bool] = lambda: False) -> None:
        """For an agent that has ended in trouble: probes go on until they pass, or it is an outage."""
        await self._stop_serving()
        await _until(lambda: give_up() or not (self._ledger.in_trouble and self._health.is_in_doubt))

    async def aclose(self) -> None:
        await self._stop_serving()
        self._health.stop()

    async def _stop_serving(self) -> None:
        if self._checking.cancel():
            self._server.close()
            await self.proxy.abandon_requests()
            await self._http.shutdown(timeout=0.1)
            self._ledger.stop_clock()

    async def _check(self) -> None:
        while True:
            self.proxy.check()
            await asyncio.sleep(self._timeouts.hang)

    def _connection(self) -> asyncio.Protocol:
        return self._http() if len(self._http.connections) < MAX_CONNECTIONS else _HangUp()


@asynccontextmanager
async def listening(
    upstream: Upstream,
    listener: socket.socket,
    state: Path,
    secrets: Path,
    recording: Recording,
    timeouts: GatewayTimeouts,
) -> AsyncIterator[Gateway]:
    """Runs the gateway. The ledger appears once it listens."""
    async with aclosing(Provider(upstream, secrets)) as provider:
        ledger = LedgerFile(state, upstream.token_budget, timeouts.hang)
        gateway = Gateway(provider, ledger, recording, timeouts)
        await gateway.start(listener)
        ledger.save()
        async with aclosing(gateway):
            yield gateway


class _HangUp(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()
