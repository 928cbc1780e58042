"""Holding a run while something that every task needs is broken, so that the rest are not burnt.

The operator can read no key, so it cannot see for itself that the cause is mended. A probe Job does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from proctor.api.attempt import Hold
from proctor.api.report import Stage
from proctor.api.result import Try
from proctor.controller.observed.scene import Scene
from proctor.controller.reconcile.waiting import why_waiting
from proctor.kube.jobs import Job
from proctor.reasons import Reason

_HOLDING = (
    Reason.MODEL_KEY_REJECTED,
    Reason.MODEL_UNAVAILABLE,
    Reason.JUDGE_KEY_REJECTED,
    Reason.JUDGE_UNAVAILABLE,
    Reason.STORAGE_UNAVAILABLE,
)


@dataclass(frozen=True)
class Holds:
    active: dict[Stage, Hold]
    unprobed: list[Hold]  # these need a probe Job
    spent: list[Job]  # probe Jobs that nothing refers to any more


def find_holds(last_tries: Sequence[Try], scene: Scene) -> Holds:
    """`last_tries` are the ended tries that have neither a successor nor a result yet."""
    active, unprobed, spent = {}, [], []
    for stage in Stage:
        faults = [past for past in last_tries if past.stage is stage and past.reason in _HOLDING]
        probes = [job for job in scene.jobs if job.hold and job.hold.stage is stage and not job.gone]
        running = next((job for job in probes if not job.over), None)
        unmended = next((fault for fault in faults if not any(_clears(job, fault) for job in probes)), None)
        if running:
            active[stage] = _hold_of(running, scene)
        elif unmended:
            active[stage] = Hold(
                stage=stage, reason=unmended.reason, message=unmended.message, job=unmended.job
            )
            unprobed.append(active[stage])
        spent += [job for job in probes if job.over and not (job.succeeded and faults)]
    return Holds(active, unprobed, spent)


def _hold_of(probe: Job, scene: Scene) -> Hold:
    """A probe that cannot start would not notice that the cause is mended."""
    assert probe.hold
    wait = why_waiting(probe, scene, timedelta(), timedelta())
    if not wait or wait.reason == Reason.STARTING:
        return probe.hold
    message = f"Job {probe.name} cannot start ({wait.message}), and is to check on: {probe.hold.message}"
    return probe.hold.model_copy(update={"message": message})


def _clears(probe: Job, fault: Try) -> bool:
    assert probe.hold
    if not (probe.succeeded and probe.finished_at):
        return False
    return probe.hold.job == fault.job or probe.finished_at > fault.finished_at
