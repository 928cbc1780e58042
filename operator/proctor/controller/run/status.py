"""A run's status."""

import math
from collections import Counter
from contextlib import suppress
from datetime import datetime

from proctor import benchmarks
from proctor.api.base import Json
from proctor.api.report import Outcome
from proctor.api.result import Durations
from proctor.api.run import RunPhase, RunStatus, Scope, TaskCounts, Waiting
from proctor.benchmarks.interface import Scoreboard
from proctor.controller.conditions import clip, restate, stamp
from proctor.controller.run import in_flight
from proctor.controller.run.decide import Decision
from proctor.controller.run.departures import mixed_gpus
from proctor.controller.run.state import ResultIndex, RunState
from proctor.errors import NotYetError, ProctorError
from proctor.kube.resources import Run
from proctor.reasons import HoldScope, Reason, policy_of

_OVERFLOW = Scoreboard({}, final=False, notes=["No metrics: the scores are too large to add up."])


def in_phase(
    status: RunStatus, generation: int, phase: RunPhase, reason: str, message: str, now: datetime
) -> RunStatus:
    truths = {
        "Progressing": reason == Reason.RUNNING,
        "Finished": phase.ended,
        "Succeeded": phase is RunPhase.SUCCEEDED,
        "Failed": phase is RunPhase.FAILED,
    }
    return status.model_copy(
        update={
            "phase": phase,
            "conditions": restate(status.conditions, now, generation, reason, message, **truths),
            "observed_generation": generation,
            "completion_time": stamp(now) if phase.ended else None,
        }
    )


def failing(body: Json, reason: str, message: str, now: datetime) -> RunStatus | None:
    status = RunStatus.model_validate(body.get("status", {}))
    if status.phase.ended:
        return None
    phase = RunPhase.FAILED if reason == Reason.INVALID_SPEC and not status.binding else status.phase
    shown = in_phase(status, body["metadata"]["generation"], phase, reason, message, now)
    return shown.model_copy(update={"observed_generation": status.observed_generation})


def stopped_by(cause: ProctorError, run: Run, now: datetime) -> RunStatus:
    """The status of a run that has to wait, or that is refused."""
    phase = RunPhase.FAILED
    if isinstance(cause, NotYetError):
        phase = RunPhase.CANCELLED if run.spec.cancel else run.status.phase
    return in_phase(run.status, run.generation, phase, cause.reason, cause.message, now)


def status_of(state: RunState, decision: Decision, now: datetime) -> RunStatus:
    run, catalog, results = state.run, state.catalog, state.results
    board = _scoreboard(state)
    counts, waiting = _counts(results, len(decision.attempts)), _waiting(decision, results)
    intact = all(departure.type != Reason.RESULT_DELETED for departure in state.departures)
    final = board.final and decision.done and intact
    if decision.done:
        phase, reason, message = _ending(counts, final, board, intact)
    else:
        phase = RunPhase.SUSPENDED if run.spec.suspend else RunPhase.RUNNING
        reason, message = _activity(run, decision, waiting)
    selected = len(results.tasks)
    return in_phase(run.status, run.generation, phase, reason, message, now).model_copy(
        update={
            "progress": f"{results.recorded}/{results.total}",
            "tasks": counts,
            "metrics": board.metrics,
            "metric_labels": board.metric_labels,
            "metric_definition": run.binding.metric_definition,
            "categories": board.categories,
            "counts": board.counts,
            "notes": [*board.notes, *_unprotected(results)],
            "scope": Scope(selected=selected, total=catalog.suite_size, subset=selected < catalog.suite_size),
            "final": final,
            "departures": [*state.departures, *board.departures, *mixed_gpus(results)],
            "usage": results.usage if results.usage.requests else None,
            "judge_usage": results.judge_usage if results.judge_usage.requests else None,
            "seconds": Durations(**results.seconds),
            "gpu_seconds": results.gpu_seconds or None,
            "retries": dict(results.retries),
            "waiting": waiting,
            "in_flight": in_flight.encode(results, decision.attempts),
            "next_deadline": decision.deadline,
        }
    )


def _scoreboard(state: RunState) -> Scoreboard:
    """Scores come from verifiers, so their sum may be past what a float holds. The run has to go on."""
    catalog = state.catalog
    with suppress(OverflowError):
        board = benchmarks.aggregator(catalog.format).aggregate(
            catalog, state.run.spec, state.results.by_task
        )
        if all(map(math.isfinite, [*board.metrics.values(), *board.categories.values()])):
            return board
    return _OVERFLOW


def _counts(results: ResultIndex, running: int) -> TaskCounts:
    return TaskCounts(
        total=results.total,
        pending=results.total - results.recorded - running,
        running=running,
        **{outcome.name.lower(): results.outcomes[outcome] for outcome in Outcome},
    )


def _waiting(decision: Decision, results: ResultIndex) -> list[Waiting]:
    waits = sorted(
        (item for item in decision.pending if item[1].reason != Reason.STARTING), key=lambda item: item[0]
    )
    examples = {wait.reason: (task, wait.message) for task, wait in reversed(waits)}
    on_gpus = Counter(wait.reason for task, wait in waits if results.tasks[task].resources.gpus)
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
        if hold.scope is not HoldScope.ATTEMPT:
            return hold.reason, f"the run is held, and goes on once this is mended: {hold.message}"
    for group in waiting:
        in_line = policy_of(group.reason).benign and group.reason != Reason.RETRYING
        if not in_line or group.count == len(decision.attempts):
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


def _unprotected(results: ResultIndex) -> list[str]:
    if not (shared := sum(task.shared for task in results.tasks.values())):
        return []
    return [
        f"{shared} task(s) are graded in the agent's own container (Shared isolation),"
        " which cannot protect the verdict from an agent that runs as root."
    ]
