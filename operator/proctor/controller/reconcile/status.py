"""A run's status."""

import math
from collections import Counter
from contextlib import suppress
from datetime import datetime

from proctor import benchmarks
from proctor.api.common import Departure
from proctor.api.report import Outcome
from proctor.api.result import Durations
from proctor.api.run import RunPhase, RunStatus, Scope, TaskCounts, Waiting
from proctor.benchmarks.interface import Scoreboard
from proctor.controller.reconcile.conditions import clip, restate, stamp
from proctor.controller.reconcile.roster import roster
from proctor.controller.reconcile.run import Decision
from proctor.controller.reconcile.snapshot import Snapshot
from proctor.controller.reconcile.tally import Tally
from proctor.errors import NotYetError, ProctorError
from proctor.kube.resources import Run
from proctor.reasons import Reason

# Waits that pass by themselves. They are listed, and do not make a run look stuck.
_ORDINARY = (Reason.NODES_BUSY, Reason.QUEUED)
_OVERFLOW = Scoreboard({}, final=False, notes=["No metrics: the scores are too large to add up."])


def in_phase(run: Run, phase: RunPhase, reason: str, message: str, now: datetime) -> RunStatus:
    conditions = restate(
        run.status.conditions,
        now,
        run.generation,
        reason,
        message,
        Progressing=reason == Reason.RUNNING,
        Finished=phase.ended,
        Succeeded=phase is RunPhase.SUCCEEDED,
        Failed=phase is RunPhase.FAILED,
    )
    return run.status.model_copy(
        update={
            "phase": phase,
            "conditions": conditions,
            "observed_generation": run.generation,
            "completion_time": stamp(now) if phase.ended else None,
        }
    )


def stopped_by(cause: ProctorError, run: Run, now: datetime) -> RunStatus:
    """The status of a run that has to wait, or that is refused."""
    phase = RunPhase.FAILED
    if isinstance(cause, NotYetError):
        phase = RunPhase.CANCELLED if run.spec.cancel else run.status.phase
    return in_phase(run, phase, cause.reason, cause.message, now)


def status_of(snapshot: Snapshot, decision: Decision, departures: list[Departure]) -> RunStatus:
    run, catalog, tally = snapshot.run, snapshot.catalog, snapshot.tally
    board = _scoreboard(snapshot)
    counts, waiting = _counts(tally, decision.in_flight), _waiting(decision, tally)
    intact = all(departure.type != Reason.RESULT_DELETED for departure in departures)
    final = board.final and decision.done and intact
    if decision.done:
        phase, reason, message = _ending(counts, final, board, intact)
    else:
        phase = RunPhase.SUSPENDED if run.spec.suspend else RunPhase.RUNNING
        reason, message = _activity(run, decision, waiting)
    selected = len(tally.tasks)
    return in_phase(run, phase, reason, message, snapshot.scene.now).model_copy(
        update={
            "progress": f"{tally.recorded}/{tally.total}",
            "tasks": counts,
            "metrics": board.metrics,
            "metric_labels": board.metric_labels,
            "metric_definition": run.binding.metric_definition,
            "categories": board.categories,
            "counts": board.counts,
            "notes": [*board.notes, *_unprotected(tally)],
            "scope": Scope(selected=selected, total=catalog.suite_size, subset=selected < catalog.suite_size),
            "final": final,
            "departures": [*departures, *board.departures, *_mixed_hardware(tally)],
            "usage": tally.usage if tally.usage.requests else None,
            "judge_usage": tally.judge_usage if tally.judge_usage.requests else None,
            "seconds": Durations(**tally.seconds),
            "gpu_seconds": tally.gpu_seconds or None,
            "retries": dict(tally.retries),
            "waiting": waiting,
            "in_flight": roster(snapshot, decision.flying),
            "next_deadline": decision.deadline,
        }
    )


def _scoreboard(snapshot: Snapshot) -> Scoreboard:
    """Scores come from verifiers, so their sum may be past what a float holds. The run has to go on."""
    catalog = snapshot.catalog
    with suppress(OverflowError):
        board = benchmarks.aggregator(catalog.format).aggregate(
            catalog, snapshot.run.spec, snapshot.tally.results
        )
        if all(map(math.isfinite, [*board.metrics.values(), *board.categories.values()])):
            return board
    return _OVERFLOW


def _counts(tally: Tally, running: int) -> TaskCounts:
    return TaskCounts(
        total=tally.total,
        pending=tally.total - tally.recorded - running,
        running=running,
        **{outcome.name.lower(): tally.outcomes[outcome] for outcome in Outcome},
    )


def _waiting(decision: Decision, tally: Tally) -> list[Waiting]:
    waits = sorted(
        (item for item in decision.waits if item[1].reason != Reason.STARTING), key=lambda item: item[0]
    )
    examples = {wait.reason: (task, wait.message) for task, wait in reversed(waits)}
    on_gpus = Counter(wait.reason for task, wait in waits if tally.tasks[task].resources.gpus)
    return [
        Waiting(
            reason=reason,
            count=count,
            gpu_count=on_gpus[reason],
            task=examples[reason][0],
            message=clip(examples[reason][1]),
        )
        for reason, count in sorted(Counter(wait.reason for _, wait in waits).items())
    ]


def _activity(run: Run, decision: Decision, waiting: list[Waiting]) -> tuple[str, str]:
    for hold in decision.holds:
        return hold.reason, f"the run is held, and goes on once this is mended: {hold.message}"
    for group in waiting:
        if group.reason not in _ORDINARY or group.count == decision.in_flight:
            return group.reason, f"{group.count} attempt(s) wait, such as {group.task}: {group.message}"
    if run.spec.suspend:
        return Reason.SUSPENDED, "no new tasks start until spec.suspend is false"
    return Reason.RUNNING, "tasks are being solved and graded"


def _ending(counts: TaskCounts, final: bool, board: Scoreboard, intact: bool) -> tuple[RunPhase, str, str]:
    outcomes = ((outcome, getattr(counts, outcome.name.lower())) for outcome in Outcome)
    summary = ", ".join(f"{count} {outcome}" for outcome, count in outcomes if count)
    if final:
        return RunPhase.SUCCEEDED, Reason.FINAL, summary
    if counts.cancelled:
        return RunPhase.CANCELLED, Reason.CANCELLED, summary
    if not intact:
        return RunPhase.FAILED, Reason.RESULT_DELETED, f"{summary}; deleted results were made again"
    if board is _OVERFLOW:
        return RunPhase.FAILED, Reason.NOT_FINAL, f"{summary}; the scores are too large to add up"
    return RunPhase.FAILED, Reason.NOT_FINAL, f"{summary}; `kubectl get taskresults` says why"


def _unprotected(tally: Tally) -> list[str]:
    if not (shared := sum(task.shared for task in tally.tasks.values())):
        return []
    return [
        f"{shared} task(s) are graded in the agent's own container (Shared isolation),"
        " which cannot protect the verdict from an agent that runs as root."
    ]


def _mixed_hardware(tally: Tally) -> list[Departure]:
    if len(products := sorted(tally.timed_gpu_products)) < 2:
        return []
    message = f"timed tasks ran on different GPUs ({', '.join(products)}); set spec.gpu.products to one"
    return [Departure(type="MixedGpus", message=message)]
