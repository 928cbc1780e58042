"""The loop that every service runs: one pass at a time, whenever it is woken or its time has come."""

import asyncio
import contextlib
import logging
import time
from abc import ABC, abstractmethod

from aiohttp import ClientError

from proctor.api.base import Json
from proctor.controller.cluster.client import ApiError, Kind
from proctor.controller.cluster.lookout import Lookout
from proctor.controller.cluster.subject import Subject
from proctor.controller.context import Context
from proctor.controller.instruments import FAILED_PASSES, PASS_SECONDS

IDLE_SECONDS = 60.0
WATCHFUL_SECONDS = 2.0  # between passes while a deadline or a hint may come due
_COALESCE_SECONDS = 0.02  # events come in bursts
_LONGEST_BACKOFF_SECONDS = 30
_STALLED_SECONDS = 600  # every request has a time limit, so no honest pass lasts this long

logger = logging.getLogger(__name__)


class Service(ABC):
    kind: Kind

    def __init__(self, context: Context, body: Json) -> None:
        self.context = context
        self.subject = Subject(context.client, self.kind, body)
        self.owner = self.subject.owner
        self.lookout = Lookout(context.client, self.owner, context.nodes)
        self._failed_passes = FAILED_PASSES.labels(self.kind.name)  # at zero, so that the first one shows
        self._woken = asyncio.Event()
        self._busy_since: float | None = None

    @abstractmethod
    async def reconcile(self) -> float:
        """One pass. Returns the seconds until the next, should nothing happen sooner."""

    def wake(self) -> None:
        self._woken.set()

    @property
    def stalled(self) -> bool:
        return self._busy_since is not None and time.monotonic() - self._busy_since > _STALLED_SECONDS

    async def serve(self) -> None:
        """Returns once the object is deleted."""
        failures = 0
        while not self.subject.deleted:
            self._woken.clear()
            with PASS_SECONDS.labels(self.kind.name).time():
                delay = await self._pass()
            if delay is None:
                self._failed_passes.inc()
                await asyncio.sleep(min(2**failures / 2, _LONGEST_BACKOFF_SECONDS))
                failures = min(failures + 1, 10)
                continue
            failures = 0
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), delay)
            await asyncio.sleep(_COALESCE_SECONDS)

    async def _pass(self) -> float | None:
        self._busy_since = time.monotonic()
        try:
            return await self.reconcile() if await self.subject.exists() else 0
        except (ApiError, ClientError, TimeoutError) as error:
            logger.warning("%s/%s will be tried again: %r", self.owner.namespace, self.owner.name, error)
        except Exception:  # one object's trouble must not stop the others
            logger.exception("%s/%s will be tried again", self.owner.namespace, self.owner.name)
        finally:
            self._busy_since = None
        return None
