"""The report's timeline, and the curves of how each task's program evolved."""

import tempfile
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from xml.etree.ElementTree import Element

from proctor.agents.open_evolve import summary
from proctor.agents.open_evolve.driver import settings
from proctor.agents.open_evolve.summary import Iteration
from proctor.api.report import Outcome, Stage
from proctor.api.result import ResultSpec, Try
from proctor.cli.export_folder import trial_path
from proctor.cli.finder import RunFinder, exported_at
from proctor.cli.output import duration, number, warn
from proctor.cli.record import RunRecord, attempt_label
from proctor.cli.report.markup import tag
from proctor.errors import UserError
from proctor.storage.layout import LOGS_FOLDER

_LEGEND = {"waiting": "queued or staging", "solve": "solving", "verify": "verifying", "failed": "failed"}
_WIDTH, _HEIGHT, _MARGIN = 300, 110, 6
_INVALID = -1e18  # a verifier's mark of an invalid program, which would flatten every curve
_HISTORY = f"{summary.FOLDER}/{settings.HISTORY}"

Curves = dict[tuple[str, int], list[Iteration]]  # by task and attempt


def timelines(runs: Mapping[str, RunRecord]) -> Iterator[Element]:
    for name, record in runs.items():
        results = sorted(
            (r for r in record.results if r.tries), key=lambda result: result.tries[0].created_at
        )
        if not results:
            continue
        start = results[0].tries[0].created_at
        seconds = max(max((r.tries[-1].finished_at - start).total_seconds() for r in results), 1)
        lanes = []
        for result in results:
            label = attempt_label(record.run, result.task, result.attempt)
            spans = [span for past in result.tries for span in _spans(past, start, seconds)]
            lanes += [tag("span", label, class_="label"), tag("div", *spans, class_="lane")]
        ticks = tag("div", *(tag("span", duration(seconds * part / 4)) for part in range(5)), class_="axis")
        yield tag("h3", name, tag("span", f" from {start:%Y-%m-%d %H:%M} UTC", class_="muted"))
        yield tag("div", *lanes, tag("span"), ticks, class_="timeline")
    if any(result.tries for record in runs.values() for result in record.results):
        keys = (tag("span", tag("i", class_=kind), words) for kind, words in _LEGEND.items())
        yield tag("p", *keys, class_="legend")


def _spans(past: Try, start: datetime, seconds: float) -> Iterator[Element]:
    began = past.started_at or past.finished_at
    work = past.stage if past.outcome in (None, Outcome.SCORED) else "failed"
    for kind, since, until in (("waiting", past.created_at, began), (work, began, past.finished_at)):
        left, length = (since - start).total_seconds(), max((until - since).total_seconds(), 0)
        place = f"left:{100 * left / seconds:.2f}%;width:{100 * length / seconds:.2f}%"
        hint = f"{past.stage} {past.number}, {_LEGEND[kind]}: {duration(length)} ({past.reason})"
        yield tag("i", class_=kind, style=place, title=hint)


def find_curves(find: RunFinder, name: str, record: RunRecord) -> Curves:
    evolved = [result for result in record.results if "iterations" in result.details]
    with tempfile.TemporaryDirectory() as scratch:
        export = exported_at(name)
        places = [(result, (export or Path(scratch)) / trial_path(record, result)) for result in evolved]
        if not export:
            _fetch_histories(find, record, places, Path(scratch))
        curves = {(result.task, result.attempt): summary.history(trial) for result, trial in places}
    return {key: curves[key] for key in sorted(curves) if curves[key]}


def _fetch_histories(
    find: RunFinder, record: RunRecord, places: list[tuple[ResultSpec, Path]], scratch: Path
) -> None:
    from proctor.cli.cluster.stored_files import fetch

    wanted = {
        f"{past.files}/{LOGS_FOLDER}/{_HISTORY}": trial / _HISTORY
        for result, trial in places
        if (past := result.last_try(Stage.SOLVE)) and past.files
    }
    try:
        fetch(find.cluster, record.run, wanted, scratch)
    except UserError as error:
        warn(f"the evolution curves are left out: {error}")


def evolutions(curves: Mapping[str, Curves]) -> Iterator[Element]:
    for name, by_attempt in curves.items():
        figures = [
            _curve(f"{task} #{attempt}" if attempt > 1 else task, steps)
            for (task, attempt), steps in by_attempt.items()
        ]
        if figures:
            yield tag("h3", name, tag("span", " the best score so far, by iteration", class_="muted"))
            yield tag("div", *figures, class_="curves")


def _curve(title: str, steps: list[Iteration]) -> Element:
    valid = [step for step in steps if step.best_score > _INVALID] or steps
    low, high = min(step.best_score for step in valid), max(step.best_score for step in valid)
    last = max(max(step.iteration for step in steps), 1)

    def x(step: Iteration) -> str:
        return f"{_MARGIN + (_WIDTH - 2 * _MARGIN) * step.iteration / last:.1f}"

    def y(step: Iteration) -> str:
        share = (step.best_score / 2 - low / 2) / (high / 2 - low / 2) if high / 2 > low / 2 else 0.5
        return f"{_HEIGHT - _MARGIN - (_HEIGHT - 2 * _MARGIN) * share:.1f}"

    gains = [step for n, step in enumerate(valid) if not n or step.best_score != valid[n - 1].best_score]
    path = f"M{x(valid[0])} {y(valid[0])}" + "".join(f"H{x(step)}V{y(step)}" for step in [*gains, valid[-1]])
    dots = [
        tag(
            "circle",
            tag("title", f"{gain.iteration}: {number(gain.best_score)}"),
            cx=x(gain),
            cy=y(gain),
            r=3,
        )
        for gain in gains
    ]
    story = (
        f"{number(steps[0].best_score)} to {number(steps[-1].best_score)} in {steps[-1].iteration} iterations"
    )
    return tag(
        "figure",
        tag("figcaption", tag("strong", title), tag("span", story, class_="muted")),
        tag(
            "svg", tag("path", d=path), *dots, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=story
        ),
    )
