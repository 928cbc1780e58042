"""Carries out the reconciler's actions for one run."""

import asyncio
from http import HTTPStatus

from proctor.api.attempt import Attempt
from proctor.api.result import ResultSpec
from proctor.controller.cluster.children import Children
from proctor.controller.cluster.policies import Policies
from proctor.controller.cluster.subject import Subject
from proctor.controller.context import Context
from proctor.controller.reconcile.actions import Action, DeleteJob, Record, StartJob, StartProbe
from proctor.controller.reconcile.blame import fault
from proctor.controller.reconcile.records import result_of
from proctor.controller.reconcile.snapshot import Snapshot
from proctor.controller.services.progress import Progress
from proctor.kube.client import ApiError
from proctor.kube.results import read_result, write_result
from proctor.reasons import Reason
from proctor.specs.jobs import probe_job, task_job

_INVALID = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)


class Performer:
    def __init__(self, context: Context, subject: Subject, children: Children) -> None:
        self._client = context.client
        self._settings = context.settings
        self._subject = subject
        self._children = children
        self._policies = Policies(context.client)

    async def perform(self, actions: list[Action], snapshot: Snapshot, progress: Progress) -> ApiError | None:
        """Returns a refusal that the user has to mend, such as a quota's. Passing faults are raised."""
        try:
            if not snapshot.run.spec.cancel:  # which starts no Pod, and must work whatever else is broken
                await self._policies.ensure(snapshot.run, snapshot.catalog)  # before any Pod exists
            performed = (self._perform(action, snapshot, progress) for action in actions)
            for outcome in await asyncio.gather(*performed, return_exceptions=True):
                if outcome:
                    raise outcome
        except ApiError as error:
            if not error.is_refusal:
                raise
            return error
        return None

    async def _perform(self, action: Action, snapshot: Snapshot, progress: Progress) -> None:
        match action:
            case StartJob(ticket):
                await self._start(ticket, snapshot, progress)
            case StartProbe(hold):
                await self._children.create(probe_job(snapshot.run, snapshot.catalog, hold, self._settings))
            case Record(result):
                await self._record(result, progress)
            case DeleteJob(job):
                await self._children.delete(job)

    async def _start(self, ticket: Attempt, snapshot: Snapshot, progress: Progress) -> None:
        run, task = snapshot.run, snapshot.tally.tasks[ticket.task]
        # Only a live read shows that no other operator, such as one that is being replaced, has finished it.
        if result := await read_result(self._client, run.owner, ticket.key):
            progress.add(result)
            return
        job = task_job(run, snapshot.catalog, task, ticket, self._settings, snapshot.scene.gpu_products)
        try:
            await self._children.create(job)
        except ApiError as error:
            if error.status not in _INVALID:
                raise
            rejection = fault(Reason.JOB_REJECTED, error.message)
            await self._record(result_of(run, task, ticket, rejection), progress)
            return
        if ticket.tries and (last := ticket.tries[-1]).outcome:
            await self._subject.announce(Reason.RETRYING, f"{task.id} after {last.reason}: {last.message}")

    async def _record(self, result: ResultSpec, progress: Progress) -> None:
        if standing := await write_result(self._client, self._subject.owner, result):
            progress.add(standing)
