"""The status of an object whose passes keep failing. It is made without the spec, which may be the cause."""

from datetime import datetime

from proctor.api.base import Json
from proctor.api.benchmark import BenchmarkPhase, BenchmarkStatus
from proctor.api.run import RunPhase, RunStatus
from proctor.controller.reconcile.conditions import restate, stamp
from proctor.reasons import Reason


def troubled_run(body: Json, reason: str, message: str, now: datetime) -> RunStatus | None:
    status, generation = RunStatus.model_validate(body.get("status", {})), body["metadata"]["generation"]
    if status.phase.ended:
        return None
    phase = status.phase
    if not status.binding and reason == Reason.INVALID_SPEC:
        phase = RunPhase.FAILED
    truths = {"Progressing": False, "Finished": phase.ended, "Succeeded": False, "Failed": phase.ended}
    conditions = restate(status.conditions, now, generation, reason, message, **truths)
    ended_at = stamp(now) if phase.ended else None
    return status.model_copy(update={"phase": phase, "conditions": conditions, "completion_time": ended_at})


def troubled_benchmark(body: Json, reason: str, message: str, now: datetime) -> BenchmarkStatus | None:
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
