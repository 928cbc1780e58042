"""Two runs, task by task."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from proctor.cli.output.text import counted
from proctor.cli.record.record import Record
from proctor.cli.record.troubles import why_not_final
from proctor.wording import some_of

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Comparison:
    """Of a run with the baseline, over the tasks that have a score in both."""

    run: str
    baseline: str
    differences: dict[str, float]
    mean: float | None
    interval: tuple[float, float] | None
    warnings: list[str]

    @property
    def tally(self) -> tuple[int, int, int]:
        """Tasks on which it is higher, equal and lower."""
        values = self.differences.values()
        return sum(v > 0 for v in values), sum(v == 0 for v in values), sum(v < 0 for v in values)


def task_scores(record: Record) -> dict[str, float | None]:
    """The score of a run of each task alone, so that the benchmark's own rule combines the attempts."""
    boards = {name: record.rescored(only=task) for name, task in record.tasks.items()}
    return {name: board.metrics.get("score") if board.final else None for name, board in boards.items()}


def against_first(records: list[Record]) -> list[Comparison]:
    names = labels(records)
    return [_compare(records[0], records[n], (names[0], names[n])) for n in range(1, len(records))]


def _compare(baseline: Record, other: Record, names: tuple[str, str]) -> Comparison:
    before, after = task_scores(baseline), task_scores(other)
    differences = {
        task: new - old
        for task, old in before.items()
        if old is not None and (new := after.get(task)) is not None
    }
    warnings = list(_obstacles(baseline, other, names))
    if unpaired := [task for task in before | after if task not in differences]:
        warnings.append(f"left out, for lack of a score in both runs: {some_of(unpaired)}")
    if any(not 0 <= score <= 100 for score in (*before.values(), *after.values()) if score is not None):
        warnings.append("the tasks have no common scale, so go by the counts rather than by the mean")
    values = list(differences.values())
    mean = statistics.mean(values) if values and all(map(math.isfinite, values)) else None
    return Comparison(names[1], names[0], differences, mean, _interval(values, mean), warnings)


def labels(records: list[Record]) -> list[str]:
    """The runs' names, numbered where two are the same."""
    names = [record.name for record in records]
    return [name if names.count(name) == 1 else f"{name}#{place}" for place, name in enumerate(names, 1)]


def _interval(values: list[float], mean: float | None) -> tuple[float, float] | None:
    if mean is None or len(values) < 2:
        return None
    margin = t_quantile(len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))
    return mean - margin, mean + margin


def t_quantile(freedom: int) -> float:
    """The t within which Student's distribution has CONFIDENCE of its mass, found by bisection."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _mass_within(middle, freedom) < CONFIDENCE else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def _mass_within(angle: float, freedom: int) -> float:
    """The finite series that Student's distribution has for whole degrees of freedom."""
    odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total


def _obstacles(one: Record, other: Record, names: tuple[str, str]) -> Iterator[str]:
    if one.catalog.suite != other.catalog.suite:
        yield f"the suites differ: {one.catalog.suite} and {other.catalog.suite}"
    elif one.run.binding.catalog_digest != other.run.binding.catalog_digest:
        yield "the catalogs differ: tasks, verifiers or images were changed between the runs"
    if (policies := [r.run.binding.metric_definition for r in (one, other)])[0] != policies[1]:
        yield f"the scoring policies differ: {' and '.join(policies)}"
    if one.tasks.keys() != other.tasks.keys():
        yield f"the selections differ: {counted(len(one.tasks), 'task')} and {len(other.tasks)}"
    if one.run.spec.attempts != other.run.spec.attempts:
        yield f"the attempts per task differ: {one.run.spec.attempts} and {other.run.spec.attempts}"
    if (machines := [_timed_hardware(r) for r in (one, other)])[0] != machines[1] and all(machines):
        yield f"timed tasks ran on different hardware: {' and '.join(machines)}"
    for name, record, rival in ((names[0], one, other), (names[1], other, one)):
        if not record.run.status.final:
            yield f"{name} is {why_not_final(record)}"
        for departure in record.run.status.departures:
            if departure not in rival.run.status.departures and departure.type != "Subset":
                yield f"only in {name}: {departure.message}"


def _timed_hardware(record: Record) -> str:
    timed = (result.hardware for result in record.results if record.tasks[result.task].timed)
    return ", ".join(sorted({machine.gpu_product or machine.cpu_model or "" for machine in timed} - {""}))
