"""A run's standing and results. The cause of any trouble comes first."""

from rich.text import Text

from proctor.api.report import Outcome
from proctor.api.result import ResultSpec
from proctor.api.run import RunPhase, RunStatus
from proctor.cli.output.terminal import Span, heading, line, table
from proctor.cli.output.text import counted, duration, number
from proctor.cli.record.record import Record
from proctor.cli.record.troubles import Trouble, troubles
from proctor.kube.resources import Run

_PHASE_STYLES = {RunPhase.SUCCEEDED: "green", RunPhase.FAILED: "red", RunPhase.RUNNING: "cyan"}


def results_view(record: Record) -> list[Text]:
    run, status = record.run, record.run.status
    lines = [*title(run), *trouble_lines(troubles(run, record.results)), Text(), *score_lines(status)]
    if status.categories:
        rows = [(name, number(score)) for name, score in status.categories.items()]
        lines += [Text(), *table(["CATEGORY", "SCORE"], rows, numeric=["SCORE"])]
    if record.tasks:
        lines += [Text(), *_attempts(record)]
    if status.departures:
        lines += heading("Departures from the official settings")
        lines += [line((f"  {item.type}: ", "yellow"), item.message) for item in status.departures]
    if status.notes:
        lines += [Text(), *(line((note, "dim")) for note in status.notes)]
    return lines


def title(run: Run) -> list[Text]:
    status, who = run.status, Record(run)
    facts = [f"benchmark {run.spec.benchmark_ref.name}", f"agent {who.agent}"]
    facts += [f"model {who.model}"] if who.model else []
    facts += [counted(status.usage.tokens, "token")] if status.usage else []
    phase = (f"  {status.phase}", f"bold {_PHASE_STYLES.get(status.phase, 'yellow')}")
    progress = f"  {status.progress} attempts ended" if status.progress else ""
    scope = status.scope
    subset = f"  a subset: {scope.selected} of {scope.total} tasks" if scope and scope.subset else ""
    return [
        line((run.owner.name, "bold"), phase, progress, (subset, "yellow")),
        line((", ".join(facts), "dim")),
    ]


def trouble_lines(found: list[Trouble]) -> list[Text]:
    lines = []
    for trouble in found:
        reason = (trouble.reason, "bold yellow" if trouble.passes else "bold red")
        lines += [Text(), line(reason, f": {trouble.scope}" if trouble.scope else "")]
        lines += [line(f"  {trouble.message}")] if trouble.message else []
        lines += [line((f"  {trouble.cure}", "cyan"))] if trouble.cure else []
    return lines


def score_lines(status: RunStatus) -> list[Text]:
    names = metric_names(status)
    if not names:
        return [line(("No score yet." if not status.phase.ended else "No score.", "dim"))]
    rows = [(name, (number(status.metrics.get(name)), "bold"), standing(status, name)) for name in names]
    return table(["METRIC", "VALUE", "STANDING"], rows, numeric=["VALUE"])


def metric_names(status: RunStatus) -> list[str]:
    """The score first. The API server sorts a status's keys."""
    return sorted(status.metrics | status.metric_labels, key=lambda name: (name != "score", name))


def standing(status: RunStatus, metric: str) -> str:
    if metric not in status.metrics:
        return "unavailable"
    words = ["final" if status.final else "not final" if status.phase.ended else "so far"]
    words += [label] if (label := status.metric_labels.get(metric)) else []
    return ", ".join(words)


def _attempts(record: Record) -> list[Text]:
    repeated = record.run.spec.attempts > 1
    rows = [
        [f"{task} #{attempt}" if repeated else task, *_cells(result)]
        for task, attempts in record.attempts.items()
        for attempt, result in enumerate(attempts, 1)
    ]
    header = ["TASK", "OUTCOME", "SCORE", "SOLVE", "TOKENS", "REASON"]
    return table(header, rows, numeric=["SCORE", "SOLVE", "TOKENS"])


def _cells(result: ResultSpec | None) -> list[Span]:
    if result is None:
        return [("no result yet", "dim"), "-", "-", "-", ""]
    return [
        (result.outcome, "green" if result.outcome is Outcome.SCORED else "red"),
        number(result.score),
        duration(result.seconds.solve),
        f"{result.usage.tokens:,}" if result.usage else "-",
        f"{result.reason}: {result.message}" if result.message else result.reason,
    ]
