"""Waiting for an endpoint to work again, while its run is held."""

import asyncio
import signal
import sys
from contextlib import aclosing
from pathlib import Path

from proctor.api.plan import Upstream
from proctor.gateway.health import Patience
from proctor.gateway.probe import State, probe
from proctor.gateway.provider import Provider
from proctor.inside import paths

_LONGEST_PAUSE = 60


def await_recovery(upstream: Upstream, *, secrets: Path = paths.SECRETS) -> None:
    """Returns once the endpoint works. SIGTERM exits with 143, so that it cannot pass for a recovery."""

    async def unless_terminated() -> None:
        probing = asyncio.create_task(probe_until_alive(upstream, secrets, Patience()))
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, probing.cancel)
        await probing

    try:
        asyncio.run(unless_terminated())
    except asyncio.CancelledError:
        sys.exit(128 + signal.SIGTERM)


async def probe_until_alive(upstream: Upstream, secrets: Path, patience: Patience) -> None:
    pause = patience.pause
    async with aclosing(Provider(upstream, secrets)) as provider:
        while True:
            finding = await probe(provider, patience.probe)
            print(finding.message, flush=True)
            if finding.state is State.ALIVE:
                return
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
