"""The sections of the report that give scores."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from xml.etree.ElementTree import Element

from proctor import benchmarks
from proctor.api.result import ResultSpec
from proctor.api.run import RunStatus
from proctor.benchmarks.interface import Entrant, Leaderboard
from proctor.cli.output.text import counted, number
from proctor.cli.page.markup import bullets, row, table, tag
from proctor.cli.record.comparison import against_first, task_scores
from proctor.cli.record.record import Record
from proctor.cli.record.troubles import troubles
from proctor.cli.views.comparison import verdict
from proctor.cli.views.run import metric_names

Runs = Mapping[str, Record]


def cards(runs: Runs) -> Element:
    return tag("div", *(_card(name, record) for name, record in runs.items()), class_="cards")


def _card(name: str, record: Record) -> Element:
    status = record.run.status
    marks = [tag("span", mark, class_="mark warn") for mark in _marks(status)]
    figures = [
        tag("div", tag("dd", number(status.metrics.get(metric))), tag("dt", _metric_label(status, metric)))
        for metric in metric_names(status)
    ]
    facts = [
        record.model,
        record.agent,
        f"{len(record.results)} of {counted(_attempts(record), 'attempt')} ended",
    ]
    return tag(
        "article",
        tag("h3", name, tag("span", "final", class_="mark good") if status.final else None, *marks),
        tag("p", " · ".join(filter(None, facts)), class_="muted"),
        bullets((f"{stuck.reason}: {stuck.message}" for stuck in troubles(record.run, [])), "caveats"),
        tag("dl", *figures, class_="figures"),
        bullets((departure.message for departure in status.departures), "caveats"),
        bullets(status.notes, "notes"),
    )


def comparisons(records: list[Record]) -> Iterator[Element]:
    for pair in against_first(
        [record for record in records if record.catalog.suite == records[0].catalog.suite]
    ):
        yield tag("p", tag("strong", f"{pair.run} against {pair.baseline}: "), verdict(pair))
        yield bullets((f"Not like for like: {warning}" for warning in pair.warnings), "caveats")


def leaderboards(runs: Runs) -> Iterator[Element]:
    boards: dict[str, tuple[Leaderboard, dict[str, Record]]] = {}
    for name, record in runs.items():
        if board := benchmarks.exporter(record.catalog.format).leaderboard(record.catalog):
            boards.setdefault(f"{board.title} {record.catalog.suite}", (board, {}))[1][name] = record
    for board, ours in boards.values():
        yield from (tag("h3", board.title), bullets(board.caveats, "caveats"), _leaderboard(board, ours))


def _leaderboard(board: Leaderboard, runs: Runs) -> Element:
    metrics = list(board.entrants[0].metrics)
    # A run is ranked among the published ones only if it has earned its number on the same tasks.
    entries: list[tuple[bool, Entrant, list[str] | None]] = [
        (True, entrant, None) for entrant in board.entrants
    ]
    for name, record in runs.items():
        status = record.run.status
        marks = _marks(status) + ["other tasks"] * (not board.same_tasks)
        ranked = board.same_tasks and status.final and not (status.scope and status.scope.subset)
        label = f"{record.model} ({name})" if record.model else name
        entries.append((ranked, Entrant(label, record.agent, status.metrics), marks))
    entries.sort(key=lambda entry: (entry[0], [-entry[1].metrics.get(metric, 0) for metric in metrics]))
    tops = {metric: _top(entrant.metrics.get(metric) for _, entrant, _ in entries) for metric in metrics}
    rows = (
        row(
            tag("span", entrant.model, *(tag("span", mark, class_="mark warn") for mark in marks or ())),
            entrant.agent,
            *(_bar(entrant.metrics.get(metric), tops[metric]) for metric in metrics),
            kind="published" if marks is None else "ours",
        )
        for _, entrant, marks in entries
    )
    return table(["Model", "Agent", *metrics], rows)


def categories(runs: Runs) -> Iterator[Element]:
    scores = [record.run.status.categories for record in runs.values()]
    if names := sorted({name for by_name in scores for name in by_name}):
        top = _top(score for by_name in scores for score in by_name.values())
        rows = (row(name, *(_bar(by_name.get(name), top) for by_name in scores)) for name in names)
        yield table(["Category", *runs], rows)


def tasks(runs: Runs) -> Iterator[Element]:
    scores = {name: task_scores(record) for name, record in runs.items()}
    top = _top(score for by_task in scores.values() for score in by_task.values())
    cells: dict[str, dict[str, Element]] = defaultdict(dict)
    for name, record in runs.items():
        for task, score in scores[name].items():
            cells[task][name] = _bar(score, top) if score is not None else _missing(record.attempts[task])
    yield table(["Task", *runs], (row(task, *map(cells[task].get, runs)) for task in cells))


def _missing(attempts: list[ResultSpec | None]) -> Element:
    failed = next((result for result in attempts if result and result.score is None), None)
    words = f"{failed.outcome}: {failed.reason}" if failed else "no result yet"
    return tag("span", words, class_="bad" if failed else "muted")


def _top(values: Iterable[float | None]) -> float | None:
    """The length of a full bar. Scores with no common scale get no bars."""
    known = [value for value in values if value is not None]
    if not known or min(known) < 0 or max(known) > 100:
        return None
    return 1 if max(known) <= 1 else 100


def _bar(value: float | None, top: float | None) -> Element:
    track = None
    if value is not None and top:
        track = tag("span", tag("span", style=f"width:{100 * value / top:.1f}%"), class_="track")
    return tag("span", tag("span", number(value), class_="value"), track, class_="bar")


def _marks(status: RunStatus) -> list[str]:
    marks = [] if status.final else [f"not final: {status.phase}"]
    if status.scope and status.scope.subset:
        marks.append(f"subset: {status.scope.selected} of {status.scope.total}")
    return marks + ["other settings"] * any(departure.type != "Subset" for departure in status.departures)


def _metric_label(status: RunStatus, metric: str) -> str:
    return f"{metric} (reference)" if status.metric_labels.get(metric) == "reference" else metric


def _attempts(record: Record) -> int:
    return len(record.tasks) * record.run.spec.attempts
