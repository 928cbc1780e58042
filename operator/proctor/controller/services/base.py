"""The loop that every service runs: one pass at a time, whenever it is woken or its time has come."""

import asyncio
import contextlib
import logging
import time
from abc import ABC, abstractmethod

from aiohttp import ClientError
from pydantic import ValidationError

from proctor.api.base import Json, bad_field
from proctor.api.benchmark import BenchmarkSpec, BenchmarkStatus
from proctor.api.run import RunSpec, RunStatus
from proctor.controller.cluster.lookout import Lookout
from proctor.controller.cluster.subject import Subject
from proctor.controller.context import Context
from proctor.controller.instruments import FAILED_PASSES, PASS_SECONDS
from proctor.kube.client import ApiError, Kind
from proctor.reasons import Reason

IDLE_SECONDS = 60.0
WATCHFUL_SECONDS = 2.0  # between passes while a deadline or a hint may come due
_COALESCE_SECONDS = 0.02  # events come in bursts
_LONGEST_BACKOFF_SECONDS = 30
_QUIET_FAILURES = 2  # failed passes in a row that do not show in the status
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

    @abstractmethod
    def troubled(self, basis: Json, reason: str, message: str) -> RunStatus | BenchmarkStatus | None:
        """The status that says why passes keep failing, unless the object's work is done."""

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
            if isinstance(delay, Exception):
                self._failed_passes.inc()
                if failures >= _QUIET_FAILURES:
                    await self._show(delay)
                await asyncio.sleep(min(2**failures / 2, _LONGEST_BACKOFF_SECONDS))
                failures = min(failures + 1, 10)
                continue
            failures = 0
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), delay)
            await asyncio.sleep(_COALESCE_SECONDS)

    async def _pass(self) -> float | Exception:
        self._busy_since = time.monotonic()
        try:
            return await self.reconcile() if await self.subject.exists() else 0
        except (ApiError, ClientError, TimeoutError, ValidationError) as error:
            logger.warning("%s/%s will be tried again: %r", self.owner.namespace, self.owner.name, error)
            return error
        except Exception as error:  # one object's trouble must not stop the others
            logger.exception("%s/%s will be tried again", self.owner.namespace, self.owner.name)
            return error
        finally:
            self._busy_since = None

    async def _show(self, error: Exception) -> None:
        basis = self.subject.body
        with contextlib.suppress(Exception):  # the same trouble may stop this too, and it is in the log
            if status := self.troubled(basis, *_cause(error)):
                await self.subject.write_status(basis, status)


def _cause(error: Exception) -> tuple[Reason, str]:
    if isinstance(error, ApiError) and error.is_refusal:
        return Reason.API_REFUSED, error.message
    if isinstance(error, ApiError | ClientError | TimeoutError):
        return Reason.API_UNAVAILABLE, f"the API server keeps failing: {str(error) or 'no answer'}"
    if isinstance(error, ValidationError) and error.title in (RunSpec.__name__, BenchmarkSpec.__name__):
        return Reason.INVALID_SPEC, bad_field(error)
    return Reason.OPERATOR_ERROR, f"{type(error).__name__}: {error}; the operator's log has more"
