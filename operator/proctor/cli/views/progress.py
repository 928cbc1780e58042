"""A run under way."""

from dataclasses import dataclass
from datetime import datetime

from rich.text import Text

from proctor.api.run import RunStatus, TaskCounts
from proctor.cli.output.terminal import line, table
from proctor.cli.output.text import duration, number
from proctor.cli.record.troubles import Trouble
from proctor.cli.views.run import score_lines, title, trouble_lines
from proctor.kube.resources import Run

_BAR_CELLS = 36


@dataclass(frozen=True)
class Activity:
    """What one Pod is doing."""

    task: str
    phase: str
    since: datetime
    node: str


def progress_view(
    run: Run, found: list[Trouble], active: list[Activity], now: datetime, height: int
) -> list[Text]:
    status = run.status
    lines = title(run)
    if status.tasks and status.start_time:
        elapsed = duration(((status.completion_time or now) - status.start_time).total_seconds())
        lines += [Text(), _bar(status.tasks) + line(f"  {_counts(status.tasks)}", (f"  {elapsed}", "dim"))]
    lines += [*trouble_lines(found), Text(), *score_lines(status)]
    if active:
        shown = active[: max(height - len(lines) - 4, 3)]
        rows = [
            (item.task, (item.phase, "cyan"), duration((now - item.since).total_seconds()), item.node)
            for item in shown
        ]
        lines += [Text(), *table(["TASK", "PHASE", "FOR", "NODE"], rows, numeric=["FOR"])]
        lines += [line((f"and {len(active) - len(shown)} more", "dim"))] if shown != active else []
    return lines


def progress_line(status: RunStatus) -> str:
    """For a log."""
    parts = [f"{status.phase} {status.progress or ''}".strip()]
    parts += [_counts(status.tasks)] if status.tasks else []
    parts += [f"score {number(status.metrics['score'])}"] if "score" in status.metrics else []
    return "; ".join(parts)


def _failed(tasks: TaskCounts) -> int:
    return tasks.agent_failed + tasks.verifier_failed + tasks.infrastructure_failed


def _counts(tasks: TaskCounts) -> str:
    states = {"scored": tasks.scored, "failed": _failed(tasks), "cancelled": tasks.cancelled}
    states |= {"running": tasks.running, "pending": tasks.pending}
    return ", ".join(f"{count} {state}" for state, count in states.items() if count)


def _bar(tasks: TaskCounts) -> Text:
    parts = [
        (tasks.scored, "━", "green"),
        (_failed(tasks) + tasks.cancelled, "━", "red"),
        (tasks.running, "─", "cyan"),
        (tasks.pending, "─", "bright_black"),
    ]
    bar, passed = Text(), 0
    for count, mark, style in parts:
        passed += count
        bar.append(mark * (passed * _BAR_CELLS // max(tasks.total, 1) - len(bar)), style)
    return bar
