"""Takes an EvaluationRun from its spec to its final status."""

import time
from datetime import UTC, datetime

from proctor.api.base import Json
from proctor.api.run import RunPhase, RunStatus
from proctor.controller.context import Context
from proctor.controller.observed.scene import Scene
from proctor.controller.reconcile.conditions import stamp
from proctor.controller.reconcile.roster import lost_jobs
from proctor.controller.reconcile.run import Decision, decide
from proctor.controller.reconcile.snapshot import Snapshot
from proctor.controller.reconcile.status import in_phase, status_of, stopped_by
from proctor.controller.reconcile.tally import Tally
from proctor.controller.reconcile.trouble import troubled_run
from proctor.controller.services.base import IDLE_SECONDS, WATCHFUL_SECONDS, Service
from proctor.controller.services.binding import find_binding
from proctor.controller.services.performer import Performer
from proctor.controller.services.progress import Progress, load_progress
from proctor.errors import ProctorError
from proctor.kube.client import RUNS
from proctor.kube.jobs import Job
from proctor.kube.resources import Run
from proctor.reasons import Reason

_UNBOUND_SECONDS = 5.0
_WORKING_SECONDS = 15.0  # a Pod on a dead node sends no event when its time to go is up
_STATUS_SECONDS = 1.0  # the least time between two status writes
_STATUS_SECONDS_PER_ATTEMPT = 0.001  # aggregation reads every result, so a large run does it less often


class RunService(Service):
    kind = RUNS

    def __init__(self, context: Context, body: Json) -> None:
        super().__init__(context, body)
        self._performer = Performer(context, self.subject, self.lookout.children)
        self._progress: Progress | None = None
        self._parsed: tuple[Json, Run] | None = None
        self._status_due = 0.0

    @property
    def run(self) -> Run:
        if not self._parsed or self._parsed[0] is not self.subject.body:
            self._parsed = self.subject.body, Run.of(self.subject.body)
        return self._parsed[1]

    @property
    def tally(self) -> Tally | None:
        """None before the run is under way, and once it has ended."""
        return self._progress.tally if self._progress else None

    async def reconcile(self) -> float:
        basis = self.subject.body
        if RunPhase(basis.get("status", {}).get("phase", RunPhase.PENDING)).ended:
            self._progress = None
            return IDLE_SECONDS
        run = self.run
        try:
            return await (self._advance if run.status.binding else self._bind)(basis, run)
        except ProctorError as cause:
            status = stopped_by(cause, run, datetime.now(UTC))
        if status.binding and status.phase.ended:
            await self._stop_jobs()
        await self.subject.write_status(basis, status)
        return _UNBOUND_SECONDS

    def troubled(self, basis: Json, reason: str, message: str) -> RunStatus | None:
        return troubled_run(basis, reason, message, datetime.now(UTC))

    async def _stop_jobs(self) -> None:
        """For a run that ends without the reconciler: cancelled while its catalog is missing."""
        await self.lookout.children.resync()
        for job in [job for job in self.lookout.children.jobs.values() if not job.over]:
            await self.lookout.children.delete(job)

    async def _bind(self, basis: Json, run: Run) -> float:
        binding, now = await find_binding(self.context, run), datetime.now(UTC)
        status = in_phase(run, RunPhase.RUNNING, Reason.RUNNING, "the run is bound to its catalog", now)
        await self.subject.write_status(
            basis, status.model_copy(update={"binding": binding, "start_time": stamp(now)})
        )
        return 0

    async def _advance(self, basis: Json, run: Run) -> float:
        self._progress = progress = self._progress or await self._resume(run)
        tally = progress.tally

        def matters(job: Job) -> bool:
            return tally.is_open(job.attempt.key) if job.attempt else not job.over

        product_label = self.context.settings.gpu.product_label if tally.open[True] else None
        scene = await self.lookout.look(matters, product_label)
        snapshot = Snapshot(run, progress.catalog, tally, scene, progress.inheritance)
        decision = decide(snapshot)
        status = (
            status_of(snapshot, decision, progress.departures) if self._is_status_due(run, decision) else None
        )
        refusal = await self._performer.perform(decision.actions, snapshot, progress)
        self.lookout.children.forget_gone(
            needed={uid for uid, job in self.lookout.children.jobs.items() if matters(job)}
        )
        if refusal:
            refused = in_phase(run, run.status.phase, Reason.API_REFUSED, refusal.message, scene.now)
            status = (status or refused).model_copy(update={"conditions": refused.conditions})
        if status:
            self._status_due = time.monotonic() + max(
                _STATUS_SECONDS, tally.total * _STATUS_SECONDS_PER_ATTEMPT
            )
            await self.subject.write_status(basis, status)
        if refusal:
            raise refusal
        if decision.actions:
            return 0
        if not status:
            return self._status_due - time.monotonic()
        return WATCHFUL_SECONDS if decision.waits else _WORKING_SECONDS

    async def _resume(self, run: Run) -> Progress:
        """Reads back what an earlier operator knew."""
        progress, children = await load_progress(self.context, run), self.lookout.children
        if run.status.in_flight:
            await children.resync()
            scene = Scene(datetime.now(UTC), list(children.jobs.values()), children.pods_by_job())
            snapshot = Snapshot(run, progress.catalog, progress.tally, scene, progress.inheritance)
            children.jobs |= {job.uid: job for job in lost_jobs(snapshot)}
        return progress

    def _is_status_due(self, run: Run, decision: Decision) -> bool:
        edited = run.status.observed_generation != run.generation
        return decision.done or edited or time.monotonic() >= self._status_due
