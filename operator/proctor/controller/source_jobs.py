"""The index Job and the fetch Job. Each reads a source, and is harmless to repeat."""

from datetime import datetime, timedelta

from proctor.api.report import Report, fault
from proctor.controller.observed_state import ObservedState
from proctor.kube.jobs import Job
from proctor.reasons import Reason
from proctor.specs.jobs import SOURCE_SECONDS

_SHORTEST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=30), timedelta(hours=1)


def was_lost(job: Job, observed: ObservedState) -> bool:
    """The Job was taken away, which is no failure."""
    pod = observed.pod(job)
    if pod is None:
        return job.over and job.confirmed
    # What the kubelet evicts may have filled the node's disk, and would do so again.
    taken = pod.interruption is not None and pod.reason != "Evicted" and pod.is_over(observed.now)
    return job.gone or pod.gone or taken


def report_of(job: Job, observed: ObservedState) -> Report | None:
    pod = observed.pod(job)
    if not (pod and pod.ended):
        return None
    if pod.reason == "DeadlineExceeded":
        return fault(
            Reason.SOURCE_TIMED_OUT, f"the {job.role} Job did not end within {SOURCE_SECONDS // 3600} hours"
        )
    index = pod.main
    cause = " ".join(filter(None, [pod.reason, pod.message, index.reason, index.message]))
    return index.report or fault(Reason.START_FAILED, f"the {job.role} Job failed: {cause}")


def retry_at(job: Job, failing_since: datetime) -> datetime:
    """The cause may be in a Secret or a file, whose mending we cannot see. The pause doubles each time."""
    ended_at = job.finished_at or job.created_at
    pause = min(max(ended_at - failing_since, _SHORTEST_PAUSE), _LONGEST_PAUSE)
    return max(ended_at, failing_since) + pause
