"""The report's timeline and evolution curves."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from xml.etree.ElementTree import Element

from proctor.agents.open_evolve.summary import Iteration
from proctor.api.report import Outcome
from proctor.api.result import Try
from proctor.cli.output.text import duration, number
from proctor.cli.page.markup import tag
from proctor.cli.record.curves import Curves
from proctor.cli.record.record import Record

_LEGEND = {"waiting": "queued or staging", "solve": "solving", "verify": "verifying", "failed": "failed"}
_WIDTH, _HEIGHT, _MARGIN = 300, 110, 6
_INVALID = -1e18  # a verifier's mark of an invalid program, which would flatten every curve


def timelines(runs: Mapping[str, Record]) -> Iterator[Element]:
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
            label = f"{result.task} #{result.attempt}" if record.run.spec.attempts > 1 else result.task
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
            tag("title", f"{step.iteration}: {number(step.best_score)}"),
            cx=x(step),
            cy=y(step),
            r=3,
        )
        for step in gains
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
