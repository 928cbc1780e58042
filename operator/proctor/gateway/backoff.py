"""While the endpoint is in trouble, requests go to it one at a time, so that a flood cannot keep it so."""

import asyncio
import random
import time
from collections.abc import Callable

from proctor.gateway.timeouts import GatewayTimeouts

_TICK_SECONDS = 0.02


class Backoff:
    def __init__(self, timeouts: GatewayTimeouts) -> None:
        self._timeouts = timeouts
        self._queue = asyncio.Lock()
        self._failures = 0  # in a row; those of requests that were in flight together count once
        self._failed_at = self._not_before = self._taken_until = 0.0

    async def await_turn(self, is_wanted: Callable[[], bool]) -> None:
        if not self._failures:
            return
        async with self._queue:
            while is_wanted() and time.monotonic() < max(self._not_before, self._taken_until):
                await asyncio.sleep(_TICK_SECONDS)
            if is_wanted():
                # Once the trouble is over, those that waited go in quick succession.
                timeouts = self._timeouts
                lasts = timeouts.probe if self._failures else timeouts.first_pause / 10
                self._taken_until = time.monotonic() + lasts

    def failed(self, sent_at: float, retry_after: float | None) -> None:
        now, timeouts = time.monotonic(), self._timeouts
        if sent_at >= self._failed_at:
            self._failures, self._failed_at, self._taken_until = self._failures + 1, now, 0
        if retry_after and retry_after > 0:
            pause = min(retry_after, timeouts.longest_retry_after)
        else:
            pause = timeouts.pause(self._failures) * random.uniform(0.5, 1)
        self._not_before = max(self._not_before, now + pause)

    def passed(self, sent_at: float) -> None:
        if self._failures and sent_at >= self._failed_at:
            self._failures, self._not_before, self._taken_until = 0, 0, 0
