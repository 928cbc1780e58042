"""A Benchmark's status, from its index Job."""

from datetime import datetime, timedelta

from proctor.api.base import Json
from proctor.api.benchmark import BenchmarkPhase, BenchmarkStatus, BlockedTask, CatalogSummary
from proctor.api.catalog import Catalog
from proctor.api.common import find_condition
from proctor.api.report import Report, fault
from proctor.controller.conditions import clip, restate
from proctor.controller.observed_state import ObservedState
from proctor.controller.pending import why_pending
from proctor.kube.jobs import Job
from proctor.kube.resources import Benchmark
from proctor.reasons import Reason
from proctor.specs.jobs import INDEX_SECONDS

_LISTED_BLOCKED_TASKS = 50
_SHORTEST_PAUSE, _LONGEST_PAUSE = timedelta(seconds=30), timedelta(hours=1)


def was_lost(job: Job, observed: ObservedState) -> bool:
    """The Job was taken away. Indexing is harmless to repeat, so that is no failure."""
    pod = observed.pod(job)
    if pod is None:
        return job.over and job.confirmed
    # What the kubelet evicts may have filled the node's disk, and would do so again.
    taken = pod.interruption is not None and pod.reason != "Evicted" and pod.is_over(observed.now)
    return job.gone or pod.gone or taken


def index_report(job: Job, observed: ObservedState) -> Report | None:
    pod = observed.pod(job)
    if not (pod and pod.ended):
        return None
    if pod.reason == "DeadlineExceeded":
        return fault(
            Reason.INDEX_TIMED_OUT, f"the {job.role} Job did not end within {INDEX_SECONDS // 3600} hours"
        )
    index = pod.main
    cause = " ".join(filter(None, [pod.reason, pod.message, index.reason, index.message]))
    return index.report or fault(Reason.START_FAILED, f"the {job.role} Job failed: {cause}")


def indexing(
    benchmark: Benchmark, job_name: str, job: Job | None, observed: ObservedState
) -> BenchmarkStatus:
    status = benchmark.status
    if status.phase is BenchmarkPhase.FAILED and status.index_job == job_name:
        return status  # the cause stays in sight while the Job is tried again
    wait = why_pending(job, observed) if job else None
    if wait and wait.reason != Reason.STARTING:
        return _status(benchmark, job_name, BenchmarkPhase.INDEXING, wait.reason, wait.message, observed.now)
    message = f"Job {job_name} is reading the sources"
    return _status(benchmark, job_name, BenchmarkPhase.INDEXING, Reason.INDEXING, message, observed.now)


def failed(benchmark: Benchmark, job_name: str, report: Report, now: datetime) -> BenchmarkStatus:
    return _status(benchmark, job_name, BenchmarkPhase.FAILED, report.reason, report.message, now)


def retry_at(status: BenchmarkStatus, job: Job) -> datetime:
    """The cause may be in a Secret or a file, whose mending we cannot see. The pause doubles each time."""
    failure, ended_at = find_condition(status.conditions, "Failed"), job.finished_at or job.created_at
    assert failure
    pause = min(max(ended_at - failure.last_transition_time, _SHORTEST_PAUSE), _LONGEST_PAUSE)
    return max(ended_at, failure.last_transition_time) + pause


def ready(
    benchmark: Benchmark, job_name: str, digest: str, catalog: Catalog, now: datetime
) -> BenchmarkStatus:
    blocked = [
        BlockedTask(task=task.id, message=clip(task.blocked)) for task in catalog.tasks if task.blocked
    ]
    summary = CatalogSummary(
        digest=digest,
        suite=catalog.suite,
        tasks=len(catalog.tasks),
        sets={name: len(ids) for name, ids in catalog.sets.items()},
        revisions=catalog.revisions,
        blocked=len(blocked),
        blocked_tasks=blocked[:_LISTED_BLOCKED_TASKS],
    )
    message = f"{summary.tasks} tasks" + (f", of which {len(blocked)} cannot run" if blocked else "")
    status = _status(benchmark, job_name, BenchmarkPhase.READY, Reason.INDEXED, message, now)
    return status.model_copy(update={"catalog": summary})


def _status(
    benchmark: Benchmark, job_name: str, phase: BenchmarkPhase, reason: str, message: str, now: datetime
) -> BenchmarkStatus:
    previous, generation = benchmark.status.conditions, benchmark.generation
    truths = {"Ready": phase is BenchmarkPhase.READY, "Failed": phase is BenchmarkPhase.FAILED}
    return BenchmarkStatus(
        phase=phase,
        observed_generation=generation,
        index_job=job_name,
        conditions=restate(previous, now, generation, reason, message, **truths),
    )


def failing(body: Json, reason: str, message: str, now: datetime) -> BenchmarkStatus | None:
    status = BenchmarkStatus.model_validate(body.get("status", {}))
    generation = body["metadata"]["generation"]
    if status.phase is BenchmarkPhase.READY and status.observed_generation == generation:
        return None
    failed = reason == Reason.INVALID_SPEC
    return BenchmarkStatus(
        phase=BenchmarkPhase.FAILED if failed else BenchmarkPhase.INDEXING,
        observed_generation=generation,
        conditions=restate(status.conditions, now, generation, reason, message, Ready=False, Failed=failed),
    )
