"""Shared isolation: one gateway serves the model until the agent has ended, and only then the judge."""

import asyncio
import logging
import os
import signal
from contextlib import AsyncExitStack
from pathlib import Path

from proctor.api.plan import Upstream
from proctor.gateway.health import Patience
from proctor.gateway.server import listening
from proctor.inside import paths

_TICK_SECONDS = 0.1


def serve_in_turn(model: Upstream | None, judge: Upstream | None) -> None:
    """Blocks until SIGTERM."""

    async def until_terminated() -> None:
        terminated = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, terminated.set)
        if not paths.MODEL_CLOSED.exists():  # a restart must not open it again
            async with AsyncExitStack() as stack:
                await _listen(stack, model, paths.GATEWAY_STATE)
                while not (os.path.lexists(paths.AGENT_ENDING) or terminated.is_set()):
                    await asyncio.sleep(_TICK_SECONDS)
            if terminated.is_set():
                return
            paths.MODEL_CLOSED.touch()
        async with AsyncExitStack() as stack:
            await _listen(stack, judge, paths.JUDGE_STATE)
            await terminated.wait()

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    asyncio.run(until_terminated())


async def _listen(stack: AsyncExitStack, upstream: Upstream | None, state: Path) -> None:
    if upstream:
        state.mkdir(exist_ok=True)
        await stack.enter_async_context(
            listening(upstream, paths.GATEWAY_PORT, state, paths.SECRETS, Patience())
        )
