"""A run or Benchmark itself: its latest known state, and the writing of its status."""

import logging
import time
from datetime import UTC, datetime

from proctor.api.base import Json
from proctor.api.benchmark import BenchmarkStatus
from proctor.api.run import RunStatus
from proctor.kube.client import EVENTS, ApiError, Client, Kind
from proctor.kube.events import event
from proctor.kube.metadata import Owner, version_of
from proctor.reasons import Reason

_REREAD_SECONDS = 60  # a deletion is missed if it falls into a gap between two watches
_GOOD_NEWS = (
    *(Reason.INDEXING, Reason.INDEXED, Reason.BENCHMARK_NOT_READY),
    *(Reason.RUNNING, Reason.NODES_BUSY, Reason.QUEUED, Reason.SUSPENDED, Reason.FINAL, Reason.CANCELLED),
)

logger = logging.getLogger(__name__)


class Subject:
    def __init__(self, client: Client, kind: Kind, body: Json) -> None:
        self.owner = Owner.of(body)
        self.body = body
        self.deleted = False
        self._client = client
        self._kind = kind
        self._reread_at = time.monotonic() + _REREAD_SECONDS

    def note(self, body: Json, deleted: bool = False) -> None:
        if version_of(body) > version_of(self.body):
            self.body = body
        self.deleted |= deleted or "deletionTimestamp" in body["metadata"]

    async def exists(self) -> bool:
        if not self.deleted and time.monotonic() > self._reread_at:
            await self.reread()
        return not self.deleted

    async def reread(self) -> None:
        body = await self._client.get(self._kind, self.owner.namespace, self.owner.name)
        self._reread_at = time.monotonic() + _REREAD_SECONDS
        if body and body["metadata"]["uid"] == self.owner.uid:
            self.note(body)
        else:
            self.deleted = True

    async def write_status(self, basis: Json, status: RunStatus | BenchmarkStatus) -> None:
        """Writes a status that was worked out from `basis`, unless nothing differs or `basis` is stale."""
        before = type(status).model_validate(basis.get("status", {}))
        if status == before:
            return
        if not (written := await self._client.replace_status(self._kind, basis, status.to_dict())):
            await self.reread()
            return
        self.note(written)
        headline = status.conditions[0]
        if not before.conditions or before.conditions[0].reason != headline.reason:
            await self.announce(headline.reason, headline.message)

    async def announce(self, reason: str, message: str) -> None:
        logger.info(
            "%s %s/%s: %s: %s", self.owner.kind, self.owner.namespace, self.owner.name, reason, message
        )
        try:
            await self._client.create(
                EVENTS, event(self.owner, reason, message, reason not in _GOOD_NEWS, datetime.now(UTC))
            )
        except ApiError as error:
            logger.warning("An Event was refused: %s", error)
