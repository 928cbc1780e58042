"""Runs side by side."""

from collections.abc import Mapping

from rich.text import Text

from proctor.cli.output.terminal import Span, line, table
from proctor.cli.output.text import counted, number
from proctor.cli.record.comparison import CONFIDENCE, Comparison
from proctor.cli.record.record import Record
from proctor.cli.views.run import metric_names

Scores = Mapping[str, Mapping[str, float | None]]  # by run, then by task


def comparison_view(records: list[Record], scores: Scores, comparisons: list[Comparison]) -> list[Text]:
    lines = []
    for comparison in comparisons:
        lines.append(line((f"{comparison.run} against {comparison.baseline}: ", "bold"), verdict(comparison)))
        lines += [line(("  not like for like: ", "yellow"), warning) for warning in comparison.warnings]
    statuses = [record.run.status for record in records]
    metrics = dict.fromkeys(name for status in statuses for name in metric_names(status))
    rows = [[name, *(number(status.metrics.get(name)) for status in statuses)] for name in metrics]
    lines += [Text(), *table(["METRIC", *scores], rows, numeric=list(scores))]
    header = ["TASK", comparisons[0].baseline, *(title for c in comparisons for title in (c.run, "CHANGE"))]
    tasks = sorted(
        every_task(scores), key=lambda task: -max(abs(c.differences.get(task, 0)) for c in comparisons)
    )
    return [*lines, Text(), *table(header, [_row(task, scores, comparisons) for task in tasks], header[1:])]


def verdict(comparison: Comparison) -> str:
    if comparison.mean is None:
        return "no task has a score in both runs."
    higher, equal, lower = comparison.tally
    words = f"{number(comparison.mean, '+')} on average over {counted(len(comparison.differences), 'task')}"
    words += f" ({higher} higher, {equal} equal, {lower} lower)."
    if not comparison.interval:
        return f"{words} One task gives no interval."
    low, high = comparison.interval
    meaning = "includes" if low <= 0 <= high else "excludes"
    return f"{words} The {CONFIDENCE:.0%} interval, {low:+.4g} to {high:+.4g}, {meaning} zero."


def every_task(scores: Scores) -> list[str]:
    return list(dict.fromkeys(task for by_task in scores.values() for task in by_task))


def _row(task: str, scores: Scores, comparisons: list[Comparison]) -> list[Span]:
    row: list[Span] = [task, number(scores[comparisons[0].baseline].get(task))]
    for comparison in comparisons:
        change = comparison.differences.get(task)
        style = "dim" if not change else "green" if change > 0 else "red"
        row += [number(scores[comparison.run].get(task)), (number(change, "+" if change else ""), style)]
    return row
