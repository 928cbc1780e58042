"""Where each attempt stands that has a Job and no result: its latest Job has ended, waits, or is at work."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from proctor.api.attempt import Attempt, AttemptKey, Pending
from proctor.api.report import Report, Stage, Usage, fault
from proctor.controller.node_fit import avoided_nodes, named_values
from proctor.controller.observed_state import ObservedState
from proctor.controller.pending import why_pending
from proctor.controller.run.job_outcome import job_outcome
from proctor.controller.run.results import try_of
from proctor.controller.run.state import RunState
from proctor.kube.jobs import Job
from proctor.kube.pods import Pod
from proctor.reasons import Reason
from proctor.specs.effective_settings import fitting_products, undeclared_limits


def active_attempts(state: RunState, observed: ObservedState) -> dict[AttemptKey, Attempt]:
    latest = _latest_jobs(state, observed)
    active = {key: _progress(state, observed, job, attempt) for key, (job, attempt) in latest.items()}
    for key, lost in state.lost.items():
        has_later_job = key in latest and len(latest[key].attempt.tries) >= len(lost.tries)
        if not has_later_job:
            active[key] = lost
    return active


class _JobOfAttempt(NamedTuple):
    job: Job
    attempt: Attempt  # as it was when the Job was made


def _latest_jobs(state: RunState, observed: ObservedState) -> dict[AttemptKey, _JobOfAttempt]:
    latest: dict[AttemptKey, _JobOfAttempt] = {}
    for job in observed.jobs.values():
        if not job.attempt:
            continue
        key = job.attempt.key
        if not state.results.is_open(key):
            continue
        if key not in latest or job.attempt.sequence > latest[key].attempt.sequence:
            latest[key] = _JobOfAttempt(job, job.attempt)
    return latest


def next_deadline(state: RunState, observed: ObservedState, attempts: Iterable[Attempt]) -> datetime | None:
    """The time by which a healthy cluster has started or ended one of the Jobs with no cause to wait."""
    deadlines = []
    for attempt in attempts:
        has_cause_to_wait = attempt.pending is not None and attempt.pending.reason != Reason.STARTING
        if attempt.ended or has_cause_to_wait:
            continue
        job = observed.jobs[attempt.job_uid]
        pod = observed.pod(job)
        if pod and pod.node:
            deadlines.append(pod.arrived_at + timedelta(seconds=job.work_seconds))
        else:
            since = job.started_at or job.created_at
            deadlines.append(since + timedelta(seconds=state.run.spec.timeouts.start_seconds))
    return min(deadlines, default=None)


def _progress(state: RunState, observed: ObservedState, job: Job, attempt: Attempt) -> Attempt:
    """Adds to an attempt what is seen of its latest Job: the try that has ended, or why it waits."""
    if unread := observed.why_report_unread(job):
        return attempt.but(job_uid=job.uid, pending=unread)
    side = state.results.tasks[attempt.task].side(attempt.stage)
    start_limit = timedelta(seconds=state.run.spec.timeouts.start_seconds)
    check_time = timedelta(seconds=side.preflight_seconds)
    if staged := _report_of_stage(attempt, observed.pod(job), observed):
        attempt = _with_found_report(attempt, staged.found)
        attempt = _with_lost_usages(attempt, staged.lost_usages or {})

    def ended(report: Report, at: datetime | None = None) -> Attempt:
        return attempt.after(try_of(state.run, job, report, observed, at)).but(job_uid=job.uid)

    undeclared = _undeclared_limits(state, attempt)
    if report := job_outcome(job, attempt.stage, observed, start_limit + check_time, undeclared):
        return ended(report)
    if products := _overlooked_products(state, observed, job, attempt):
        message = f"the Job was made before a node had {', '.join(products)}"
        return ended(fault(Reason.NODE_ARRIVED, message), observed.now)
    if gone := _needlessly_avoided(state, observed, job):
        message = f"the Job keeps off {', '.join(gone)}, which has left the cluster"
        return ended(fault(Reason.NODE_LEFT, message), observed.now)
    pending = why_pending(job, observed, start_limit, check_time, side.compose)
    if pending and pending.deadline and observed.now >= pending.deadline:
        return ended(_never_started(pending, start_limit), pending.deadline)
    return attempt.but(job_uid=job.uid, pending=pending)


def _undeclared_limits(state: RunState, attempt: Attempt) -> list[str]:
    """The limits that Proctor has set because neither the task nor the run did, for `job_outcome`."""
    task = state.results.tasks[attempt.task]
    side = task.side(attempt.stage)
    limits: list[str] = [*undeclared_limits(state.run.spec, side.resources or task.resources)]
    if side.compose and side.compose.services:
        limits.append("storage")  # Compose cannot declare a service's disk
        limits += [service.container for service in side.compose.services if not service.memory_mi]
    return limits


def _never_started(pending: Pending, start_limit: timedelta) -> Report:
    """The fault of a Job that has waited until its deadline."""
    if pending.reason in (Reason.SERVICE_FAILED, Reason.BUBBLEWRAP_REFUSED):  # neither is about the time
        return fault(pending.reason, pending.message)
    reason = Reason.START_STALLED if pending.reason == Reason.STARTING else pending.reason
    return fault(reason, f"not started within {start_limit.total_seconds():.0f} s: {pending.message}")


def _report_of_stage(attempt: Attempt, pod: Pod | None, observed: ObservedState) -> Report | None:
    """That of a verify Pod, which has looked in the storage for the tries whose end went unseen."""
    if not pod or attempt.stage is not Stage.VERIFY:
        return None
    return observed.whole(pod, "stage", pod.container("stage").report)


def _with_lost_usages(attempt: Attempt, usages: dict[int, Usage]) -> Attempt:
    for past in attempt.lost_verifications:
        if past.number in usages:
            attempt = attempt.amending(past, usage=usages[past.number])
    return attempt


def _with_found_report(attempt: Attempt, found: Report | None) -> Attempt:
    """Completes the record of a solve Job whose end went unseen."""
    solved = attempt.solved
    if not found or not solved or solved.submission_digest:
        return attempt
    known = {
        "usage": found.usage,
        "judge_usage": found.judge_usage,
        "disturbance": found.disturbance,
        "flags": found.flags,
        "agent_ending": found.agent_ending,
        "details": found.details,
        "submission_digest": found.digest,
        "message": found.message,
    }
    return attempt.amending(solved, **{name: value for name, value in known.items() if value})


def _overlooked_products(state: RunState, observed: ObservedState, job: Job, attempt: Attempt) -> list[str]:
    """The GPU products that suit the task, and that its Pod does not ask for while it finds no node.

    A Pod's affinity cannot be changed, so only a new Job can use them.
    """
    if state.run.spec.gpu.products:
        return []
    pod = observed.pod(job)
    if not (pod and pod.demands and pod.uid in observed.mismatches):
        return []
    task = state.results.tasks[attempt.task].at(attempt.stage)
    return sorted(fitting_products(task, observed.gpu_products.values()) - named_values(pod.demands))


def _needlessly_avoided(state: RunState, observed: ObservedState, job: Job) -> list[str]:
    """The nodes with a broken GPU that are gone, and that a Pod which finds no node still names."""
    pod = observed.pod(job)
    if observed.nodes is None or not (pod and pod.demands):
        return []
    by_the_user = avoided_nodes({"affinity": state.run.pod.affinity})  # a new Job would name those too
    return sorted(avoided_nodes(pod.demands) - by_the_user - observed.nodes)
