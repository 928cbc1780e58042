"""The report's sections, in the order in which they appear."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from proctor import benchmarks
from proctor.api.report import Stage
from proctor.api.result import ResultSpec
from proctor.api.run import RunStatus
from proctor.benchmarks.interface import Leaderboard, LeaderboardEntry
from proctor.cli.compare import against_first, by_label, task_scores
from proctor.cli.finder import RunFinder
from proctor.cli.output import counted, number
from proctor.cli.record import RunRecord, problems
from proctor.cli.report.charts import Curves, evolutions, find_curves, timelines
from proctor.cli.report.markup import bullets, row, section, table, tag
from proctor.cli.results import metric_names, tokens
from proctor.incidents import IncidentLog, incidents_in
from proctor.storage.atomic import replacing

_POLICY = {
    "http-equiv": "Content-Security-Policy",
    "content": "default-src 'none'; style-src 'unsafe-inline'",
}

Runs = Mapping[str, RunRecord]


def write_report(find: RunFinder, names: list[str], file: Path) -> None:
    records = [find.masked_record(name) for name in names]
    curves = [find_curves(find, name, record) for name, record in zip(names, records, strict=True)]
    page = _render(records, curves)
    with replacing(file) as draft:
        draft.write_text(page, encoding="utf-8")
    print(f"Wrote {file}")


def _render(records: list[RunRecord], curves: list[Curves]) -> str:
    runs = by_label(records)
    suites = ", ".join(dict.fromkeys(record.catalog.suite for record in records))
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        Element("meta", _POLICY),
        Element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{', '.join(runs)} on {suites}"),
        tag("style", Path(__file__).with_name("style.css").read_text()),
    )
    body = tag(
        "main",
        tag("header", tag("p", "Proctor report", class_="eyebrow"), tag("h1", suites)),
        tag("div", *(_card(name, record) for name, record in runs.items()), class_="cards"),
        section("Comparison", _comparisons(records)),
        section("Published results", _leaderboards(runs)),
        section("Categories", _categories(runs)),
        section("Tasks", _tasks(runs)),
        section("Timeline", timelines(runs)),
        section("Evolution", evolutions(dict(zip(runs, curves, strict=True)))),
        section("Incidents", _incidents(runs)),
        section("Provenance", _provenance(runs)),
    )
    page = tag("html", head, tag("body", body), lang="en")
    return "<!doctype html>\n" + tostring(page, "unicode", method="html")


def _card(name: str, record: RunRecord) -> Element:
    status = record.run.status
    marks = [tag("span", mark, class_="mark warn") for mark in _marks(status)]
    figures = [
        tag("div", tag("dd", number(status.metrics.get(metric))), tag("dt", _metric_label(status, metric)))
        for metric in metric_names(status)
    ]
    attempts = counted(len(record.tasks) * record.run.spec.attempts, "attempt")
    facts = [record.model, record.agent, f"{len(record.results)} of {attempts} ended"]
    return tag(
        "article",
        tag("h3", name, tag("span", "final", class_="mark good") if status.final else None, *marks),
        tag("p", " · ".join(filter(None, facts)), class_="muted"),
        tag("dl", *figures, class_="figures"),
        bullets(map(str, problems(record.run, record.results)), "caveats"),
        bullets((departure.message for departure in status.departures), "caveats"),
        bullets(status.notes, "notes"),
    )


def _comparisons(records: list[RunRecord]) -> Iterator[Element]:
    alike = [record for record in records if record.catalog.suite == records[0].catalog.suite]
    for pair in against_first(alike):
        yield tag("p", tag("strong", f"{pair.run} against {pair.baseline}: "), pair.summary)
        yield bullets((f"Not like for like: {warning}" for warning in pair.warnings), "caveats")


def _leaderboards(runs: Runs) -> Iterator[Element]:
    boards: dict[str, tuple[Leaderboard, dict[str, RunRecord]]] = {}
    for name, record in runs.items():
        if board := benchmarks.exporter(record.catalog.format).leaderboard(record.catalog):
            boards.setdefault(f"{board.title} {record.catalog.suite}", (board, {}))[1][name] = record
    for board, ours in boards.values():
        yield from (tag("h3", board.title), bullets(board.caveats, "caveats"), _leaderboard(board, ours))


def _leaderboard(board: Leaderboard, runs: Runs) -> Element:
    metrics = list(board.entries[0].metrics)
    # A run is ranked among the published ones only if it has earned its number on the same tasks.
    places: list[tuple[bool, LeaderboardEntry, list[str] | None]] = [
        (True, entry, None) for entry in board.entries
    ]
    for name, record in runs.items():
        status = record.run.status
        marks = _marks(status) + ["other tasks"] * (not board.same_tasks)
        ranked = board.same_tasks and status.final and not (status.scope and status.scope.subset)
        label = f"{record.model} ({name})" if record.model else name
        places.append((ranked, LeaderboardEntry(label, record.agent, status.metrics), marks))
    places.sort(key=lambda place: (place[0], [-place[1].metrics.get(metric, 0) for metric in metrics]))
    tops = {metric: _top(entry.metrics.get(metric) for _, entry, _ in places) for metric in metrics}
    rows = (
        row(
            tag("span", entry.model, *(tag("span", mark, class_="mark warn") for mark in marks or ())),
            entry.agent,
            *(_bar(entry.metrics.get(metric), tops[metric]) for metric in metrics),
            kind="published" if marks is None else "ours",
        )
        for _, entry, marks in places
    )
    return table(["Model", "Agent", *metrics], rows)


def _categories(runs: Runs) -> Iterator[Element]:
    scores = [record.run.status.categories for record in runs.values()]
    if names := sorted({name for by_name in scores for name in by_name}):
        top = _top(score for by_name in scores for score in by_name.values())
        rows = (row(name, *(_bar(by_name.get(name), top) for by_name in scores)) for name in names)
        yield table(["Category", *runs], rows)


def _tasks(runs: Runs) -> Iterator[Element]:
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


def _incidents(runs: Runs) -> Iterator[Element]:
    causes = [
        row(name, tag("span", each.kind, class_="bad"), each.reason, str(each.count), each.next_step)
        for name, record in runs.items()
        for each in IncidentLog(record.results).listed(record.run.owner)
    ]
    if not causes:
        yield tag(
            "p", "None: no attempt was disturbed, lacks a score, crashed, ran out or met a provider's error."
        )
        return
    yield table(["Run", "Kind", "Reason", "Attempts", "Next step"], causes)
    attempts = (
        row(name, f"{result.task} #{result.attempt}", result.outcome, reason, message)
        for name, record in runs.items()
        for result in record.results
        for _, reason, message in incidents_in(result)
    )
    yield table(["Run", "Attempt", "Outcome", "Reason", "Message"], attempts)


def _provenance(runs: Runs) -> Iterator[Element]:
    facts = [_facts(record) for record in runs.values()]
    names = [name for name in facts[0] if any(known[name] for known in facts)]
    yield table(["", *runs], (row(name, *(known[name] for known in facts)) for name in names))


def _moment(time: datetime | None) -> str | None:
    return f"{time:%Y-%m-%d %H:%M:%S} UTC" if time else None


def _facts(record: RunRecord) -> dict[str, str | None]:
    run, status, binding = record.run, record.run.status, record.run.binding
    tries = [past for result in record.results for past in result.tries]
    judge, official = run.spec.judge or binding.benchmark.verifiers.judge, record.catalog.judge
    judged = any(past.usage for past in tries if past.stage is Stage.VERIFY)
    machines = {past.hardware.gpu_product or past.hardware.cpu_model for past in tries}
    usage, model = status.usage, run.examined.model
    return {
        "Run": f"{run.owner.namespace}/{run.owner.name}, {run.owner.uid}",
        "Benchmark": f"{run.spec.benchmark_ref.name}, {record.catalog.format}",
        "Revisions": "\n".join(f"{source} {commit}" for source, commit in record.catalog.revisions.items()),
        "Catalog": binding.catalog_digest,
        "Scoring policy": binding.metric_definition,
        "Agent": record.agent,
        "Model": record.model,
        "Parameters": "\n".join(f"{k} {v}" for k, v in model.parameters.items()) if model else None,
        "Judge": judge.model or (official.model if official else None) if judge and judged else None,
        "Tokens": f"{tokens(usage)}: {usage.input_tokens:,} in, {usage.output_tokens:,} out"
        if usage
        else None,
        "Departures": "\n".join(f"{item.type}: {item.message}" for item in status.departures) or "none",
        "Builds on": ", ".join(ancestor.name for ancestor in binding.lineage),
        "Step image": binding.step_image,
        "Agent image": binding.agent_image,
        "Task images": "\n".join(sorted({past.image_id for past in tries if past.image_id})),
        "Hardware": "\n".join(sorted(filter(None, machines))),
        "Started": _moment(status.start_time),
        "Ended": _moment(status.completion_time),
    }
