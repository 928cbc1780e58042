"""The sidecar's life: for each phase it listens, writes the ledger, and settles it at the end."""

import asyncio
import logging
import os
import signal
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, nullcontext
from pathlib import Path

from aiohttp import web

from proctor.api.plan import Upstream
from proctor.gateway.health import GatewayTimeouts, Health
from proctor.gateway.provider import Provider
from proctor.gateway.proxy import MAX_PARALLEL_REQUESTS, Proxy
from proctor.gateway.usage import LedgerFile
from proctor.inside import paths

# An agent that could use up the gateway's file descriptors could make its probes fail.
MAX_CONNECTIONS = 2 * MAX_PARALLEL_REQUESTS
_TICK_SECONDS = 0.1


def serve(upstreams: list[Upstream | None]) -> None:
    """Serves each phase's upstream until that phase ends, and the last until SIGTERM."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    asyncio.run(_serve(upstreams))


async def _serve(upstreams: list[Upstream | None]) -> None:
    terminated = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
    for number, upstream in enumerate(upstreams):
        state = paths.gateway_folder(number)
        if (state / paths.CLOSED).exists():  # a restart must not open it again
            continue
        state.mkdir(exist_ok=True)
        port, secrets = paths.GATEWAY_PORT, paths.SECRETS
        async with (
            listening(upstream, port, state, secrets, GatewayTimeouts()) if upstream else nullcontext()
        ):
            if number == len(upstreams) - 1:
                await terminated.wait()
            while not (terminated.is_set() or os.path.lexists(paths.phase_ending(number))):
                await asyncio.sleep(_TICK_SECONDS)
        if terminated.is_set():
            return
        (state / paths.CLOSED).touch()


@asynccontextmanager
async def listening(
    upstream: Upstream, port: int, state: Path, secrets: Path, timeouts: GatewayTimeouts
) -> AsyncIterator[int]:
    """Runs the gateway, and yields its port. The ledger appears once that is open."""
    async with aclosing(Provider(upstream, secrets)) as provider:
        ledger = LedgerFile(state, upstream.token_budget)
        health = Health(provider, ledger, timeouts)
        proxy = Proxy(provider, ledger, health, timeouts)
        http = web.Server(proxy.handle, access_log=None, auto_decompress=False, read_bufsize=1 << 16)

        def connection() -> asyncio.Protocol:
            return http() if len(http.connections) < MAX_CONNECTIONS else _HangUp()

        listener = await asyncio.get_running_loop().create_server(connection, "127.0.0.1", port)
        ledger.save()
        try:
            yield listener.sockets[0].getsockname()[1]
        finally:
            listener.close()
            # Requests go first: one that the shutdown broke would look like the endpoint's failure.
            await http.shutdown(timeout=0.1)
            await proxy.abandon_requests()
            await health.settle()


class _HangUp(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()
