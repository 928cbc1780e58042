"""The reconciler: what a run is missing, given what exists.

It keeps nothing between calls, and its work grows with the window and not with the run.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain, islice

from proctor.api.attempt import AttemptKey, Hold
from proctor.api.report import Outcome
from proctor.controller.reconcile import images, retries
from proctor.controller.reconcile.actions import Action, DeleteJob, Record, StartJob, StartProbe
from proctor.controller.reconcile.attempts import Flight, flights, next_deadline
from proctor.controller.reconcile.holds import Holds, find_holds
from proctor.controller.reconcile.records import cancellation, result_of, try_of
from proctor.controller.reconcile.snapshot import Snapshot
from proctor.controller.reconcile.waiting import Wait
from proctor.kube.jobs import Job
from proctor.reasons import Reason

KEPT_FAILED_JOBS = 5  # their Pods' logs can show what the stored files do not
_BATCH = 100  # results written in one pass where no Job is involved, so that other runs get their turn


@dataclass(frozen=True)
class Decision:
    actions: list[Action] = field(default_factory=list)
    flying: dict[AttemptKey, Flight] = field(default_factory=dict)
    waits: list[tuple[str, Wait]] = field(default_factory=list)  # by task id
    holds: list[Hold] = field(default_factory=list)
    deadline: datetime | None = None
    done: bool = False

    @property
    def in_flight(self) -> int:
        return len(self.flying)


def decide(snapshot: Snapshot) -> Decision:
    tally, jobs = snapshot.tally, snapshot.scene.jobs
    flying = flights(snapshot)
    actions: list[Action] = [DeleteJob(job) for job in _spent_jobs(snapshot, flying)]
    if tally.recorded == tally.total:
        actions += [DeleteJob(job) for job in jobs if job.hold and not job.gone]
        return Decision(actions, done=not actions)
    if snapshot.run.spec.cancel:
        return Decision([*actions, *_cancel(snapshot, flying)], flying)

    holds = find_holds([flight.ended for flight in flying.values() if flight.ended], snapshot.scene)
    actions += [*map(StartProbe, holds.unprobed), *map(DeleteJob, holds.spent)]
    unstartable = images.image_holds(snapshot, flying)
    waits = []
    for key, flight in flying.items():
        step = _await_image(snapshot, flight) if key in unstartable else _advance(snapshot, flight, holds)
        if isinstance(step, Wait):
            waits.append((key.task, step))
        elif step:
            actions.append(step)
    actions += map(Record, islice(snapshot.inheritance.results.values(), _BATCH))
    actions += () if unstartable else _start_attempts(snapshot, flying, holds)
    deadline = next_deadline(snapshot, flying.values())
    return Decision(actions, flying, waits, [*holds.active.values(), *unstartable.values()], deadline)


def _advance(snapshot: Snapshot, flight: Flight, holds: Holds) -> Action | Wait | None:
    if flight.ended is None:
        return flight.wait
    run, ended, ticket = snapshot.run, flight.ended, flight.ticket.after(flight.ended)
    following = retries.next_ticket(ticket, run.spec.retries.limit, may_solve=not run.spec.agent.replay)
    if following is None:
        if any(hold.job == ended.job for hold in holds.unprobed):
            return None  # first the probe: this Job is the only evidence that the run is held
        return Record(result_of(run, snapshot.tally.tasks[ticket.task], ticket, ended))
    if hold := holds.active.get(following.stage):
        return Wait(hold.reason, hold.message)
    if (due := retries.not_before(following)) and snapshot.scene.now < due:
        return Wait(Reason.RETRYING, f"after {ended.reason}: {ended.message}", due)
    return StartJob(following)


def _await_image(snapshot: Snapshot, flight: Flight) -> Action | Wait | None:
    if not (ended := flight.ended):
        return flight.wait
    if snapshot.scene.now < (due := ended.finished_at + images.PAUSE):
        return Wait(ended.reason, ended.message, due)
    return StartJob(flight.ticket.after_held(ended))


def _start_attempts(snapshot: Snapshot, flying: dict[AttemptKey, Flight], holds: Holds) -> Iterator[StartJob]:
    """Fills the two windows. An attempt keeps its place until it has a result, so grading never queues."""
    spec, inheritance = snapshot.run.spec, snapshot.inheritance
    if spec.suspend or holds.active:
        return
    for needs_gpu, window in ((True, spec.gpu.parallelism), (False, spec.parallelism)):
        unrecorded = snapshot.tally.open[needs_gpu]
        room = window - sum(key in unrecorded for key in flying)
        unstarted = (key for key in unrecorded if key not in flying and key not in inheritance.results)
        for key in islice(unstarted, max(room, 0)):
            yield StartJob(snapshot.first_ticket(key))


def _cancel(snapshot: Snapshot, flying: dict[AttemptKey, Flight]) -> Iterator[Record]:
    """Gives every attempt a result. A verdict that is already in stands, and so does a saved submission."""
    run, tally, scene = snapshot.run, snapshot.tally, snapshot.scene
    for key, flight in flying.items():
        last = flight.ended or try_of(run, flight.job, flight.ticket, cancellation(), scene, scene.now)
        ending = cancellation() if last.outcome in (None, Outcome.INFRASTRUCTURE_FAILED) else last
        yield Record(result_of(run, tally.tasks[key.task], flight.ticket.after(last), ending))
    for key in islice((key for key in chain(*tally.open.values()) if key not in flying), _BATCH):
        inherited = snapshot.inheritance.results.get(key)
        yield Record(
            inherited or result_of(run, tally.tasks[key.task], snapshot.first_ticket(key), cancellation())
        )


def _spent_jobs(snapshot: Snapshot, flying: dict[AttemptKey, Flight]) -> Iterator[Job]:
    """Jobs whose try is on record, in a result or on a later Job's ticket."""
    kept = 0
    for job in sorted(snapshot.scene.jobs, key=lambda job: (job.created_at, job.name)):
        if job.gone or not job.attempt:
            continue
        pod = snapshot.scene.pod(job)
        ran_to_its_end = pod is not None and pod.ended and not job.suspended
        if flight := flying.get(job.attempt.key):
            # An ended Job stays until the result: should its successor be deleted, it still has the history.
            on_ticket = any(past.job == job.name for past in flight.ticket.tries)
            if job is not flight.job and not (ran_to_its_end and on_ticket):
                yield job
        elif ran_to_its_end and kept < KEPT_FAILED_JOBS and _failed(snapshot, job.attempt.key):
            kept += 1
        else:
            yield job


def _failed(snapshot: Snapshot, key: AttemptKey) -> bool:
    return snapshot.tally.outcome(key) not in (Outcome.SCORED, Outcome.CANCELLED)
