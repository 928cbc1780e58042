"""Where each attempt that has a Job and no result stands."""

from dataclasses import dataclass
from datetime import timedelta

from proctor.api.reasons import Reason
from proctor.api.result import Try
from proctor.controller.observed.jobs import Job
from proctor.controller.observed.tickets import AttemptKey, Ticket
from proctor.controller.reconcile.blame import fault, verdict
from proctor.controller.reconcile.records import try_of
from proctor.controller.reconcile.snapshot import Snapshot
from proctor.controller.reconcile.waiting import Wait, why_waiting


@dataclass(frozen=True)
class Flight:
    """An attempt's latest Job. It has either ended, or waits, or is at work."""

    job: Job
    ticket: Ticket
    ended: Try | None = None
    wait: Wait | None = None


def flights(snapshot: Snapshot) -> dict[AttemptKey, Flight]:
    latest: dict[AttemptKey, tuple[Job, Ticket]] = {}
    for job in snapshot.scene.jobs:
        if not (job.ticket and snapshot.tally.is_open(key := job.ticket.key)):
            continue
        if key not in latest or job.ticket.sequence > latest[key][1].sequence:
            latest[key] = job, job.ticket
    return {key: _flight(snapshot, job, ticket) for key, (job, ticket) in latest.items()}


def _flight(snapshot: Snapshot, job: Job, ticket: Ticket) -> Flight:
    run, scene = snapshot.run, snapshot.scene
    if report := verdict(job, ticket.stage, scene):
        return Flight(job, ticket, ended=try_of(run, job, ticket, report, scene, None))
    patience = run.spec.timeouts.start_seconds
    check_time = snapshot.tally.tasks[ticket.task].side(ticket.stage).preflight_seconds
    wait = why_waiting(job, scene, timedelta(seconds=patience), timedelta(seconds=check_time))
    if wait and wait.deadline and scene.now >= wait.deadline:
        reason = Reason.START_STALLED if wait.reason == Reason.STARTING else wait.reason
        report = fault(reason, f"not started within {patience} s: {wait.message}")
        return Flight(job, ticket, ended=try_of(run, job, ticket, report, scene, wait.deadline))
    return Flight(job, ticket, wait=wait)
