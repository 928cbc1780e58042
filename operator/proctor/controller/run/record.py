"""Keeps a copy of a run and its results in the storage, so that deleting the run loses nothing."""

import asyncio
import json
import time
from dataclasses import replace
from datetime import UTC, datetime

from proctor.api.catalog import Catalog
from proctor.api.run import RunStatus
from proctor.api.stored_record import Heading, PackedResults, pack_record
from proctor.controller.base import Context
from proctor.controller.children import Children
from proctor.kube.client import CONFIG_MAPS
from proctor.kube.jobs import Job
from proctor.kube.resources import Run
from proctor.specs.record import ROLE, record_job, record_parts

_PAUSE_SECONDS = 600  # between two copies of a run that is under way, and as much again for each MiB


class RecordKeeper:
    def __init__(self, context: Context, children: Children) -> None:
        self._context, self._children = context, children
        self._due = time.monotonic() + _PAUSE_SECONDS
        self._results = 0  # in the latest copy
        self._job_uid = ""
        self.is_final = False  # the latest Job has the run's end

    @property
    def job(self) -> Job | None:
        """The latest. One that an earlier operator made may lack its ConfigMaps."""
        return self._children.jobs.get(self._job_uid)

    def is_due(self, results: int) -> bool:
        return results > self._results and time.monotonic() > self._due

    async def save(self, run: Run, status: RunStatus, catalog: Catalog, results: PackedResults) -> None:
        run = replace(run, status=status.but(in_flight={}))
        heading = Heading(
            name=run.owner.name,
            namespace=run.owner.namespace,
            phase=status.phase,
            lineage=[ancestor.uid for ancestor in run.binding.lineage],
            saved_at=datetime.now(UTC),
        )
        packed = results.so_far()
        record = await asyncio.to_thread(
            lambda: pack_record(heading, json.dumps(run.to_dict()), catalog.to_json(), packed)
        )
        self._due = time.monotonic() + _PAUSE_SECONDS * (1 + len(record) / (1 << 20))
        if not (job := await self._children.create(record_job(run, record, self._context.settings))):
            return
        for part in record_parts(job, record):
            await self._context.client.create(CONFIG_MAPS, part)
        self._job_uid, self._results, self.is_final = (
            job["metadata"]["uid"],
            status.recorded,
            status.phase.ended,
        )
        await self.remove_jobs(keep=self._job_uid)

    async def remove_jobs(self, keep: str = "") -> None:
        for job in list(self._children.jobs.values()):
            if job.role == ROLE and job.uid != keep and not job.gone:
                await self._children.delete(job)
