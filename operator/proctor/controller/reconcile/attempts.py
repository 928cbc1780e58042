"""Where each attempt that has a Job and no result stands."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from proctor.api.attempt import Attempt, AttemptKey
from proctor.api.report import Report
from proctor.api.result import Try
from proctor.controller.reconcile.blame import cut_short, fault, verdict
from proctor.controller.reconcile.fit import named_values
from proctor.controller.reconcile.records import try_of
from proctor.controller.reconcile.snapshot import Snapshot
from proctor.controller.reconcile.waiting import Wait, why_waiting
from proctor.kube.jobs import Job
from proctor.reasons import Reason
from proctor.specs.effective_settings import fitting_products


@dataclass(frozen=True)
class Flight:
    """An attempt's latest Job. It has either ended, or waits, or is at work."""

    job: Job
    ticket: Attempt
    ended: Try | None = None
    wait: Wait | None = None


def flights(snapshot: Snapshot) -> dict[AttemptKey, Flight]:
    latest: dict[AttemptKey, tuple[Job, Attempt]] = {}
    for job in snapshot.scene.jobs:
        if not (job.attempt and snapshot.tally.is_open(key := job.attempt.key)):
            continue
        if key not in latest or job.attempt.sequence > latest[key][1].sequence:
            latest[key] = job, job.attempt
    return {key: _flight(snapshot, job, ticket) for key, (job, ticket) in latest.items()}


def next_deadline(snapshot: Snapshot, flying: Iterable[Flight]) -> datetime | None:
    """By then a healthy cluster has started or ended one of the Jobs that have no known cause to wait."""
    deadlines = []
    for flight in flying:
        if flight.ended or (flight.wait and flight.wait.reason != Reason.STARTING):
            continue
        job, pod = flight.job, snapshot.scene.pod(flight.job)
        if pod and pod.node:
            since, seconds = pod.arrived_at, job.pod_seconds
        else:
            since, seconds = job.started_at or job.created_at, snapshot.run.spec.timeouts.start_seconds
        deadlines.append(since + timedelta(seconds=seconds))
    return min(deadlines, default=None)


def _flight(snapshot: Snapshot, job: Job, ticket: Attempt) -> Flight:
    run, scene, pod = snapshot.run, snapshot.scene, snapshot.scene.pod(job)
    patience = timedelta(seconds=run.spec.timeouts.start_seconds)
    check_time = timedelta(seconds=snapshot.tally.tasks[ticket.task].side(ticket.stage).preflight_seconds)

    def ended(report: Report, at: datetime | None = None) -> Flight:
        return Flight(job, ticket, ended=try_of(run, job, ticket, report, scene, at))

    if report := verdict(job, ticket.stage, scene):
        return ended((pod and cut_short(pod, patience + check_time)) or report)
    if arrived := ", ".join(_overlooked_products(snapshot, job, ticket)):
        return ended(fault(Reason.NODE_ARRIVED, f"the Job was made before a node had {arrived}"), scene.now)
    wait = why_waiting(job, scene, patience, check_time)
    if wait and wait.deadline and scene.now >= wait.deadline:
        reason = Reason.START_STALLED if wait.reason == Reason.STARTING else wait.reason
        message = f"not started within {patience.total_seconds():.0f} s: {wait.message}"
        return ended(fault(reason, message), wait.deadline)
    return Flight(job, ticket, wait=wait)


def _overlooked_products(snapshot: Snapshot, job: Job, ticket: Attempt) -> list[str]:
    """GPUs of the task's type that a Pod with no node does not ask for. Its affinity cannot be changed."""
    scene, pod = snapshot.scene, snapshot.scene.pod(job)
    if snapshot.run.spec.gpu.products or not (pod and pod.demands and pod.uid in scene.mismatches):
        return []
    task = snapshot.tally.tasks[ticket.task].at(ticket.stage)
    return sorted(fitting_products(task, scene.gpu_products.values()) - named_values(pod.demands))
