"""Shows a run as it goes: redrawn on a terminal, and as a log of changes in a pipe."""

from collections.abc import Iterator
from datetime import UTC, datetime

from rich.console import Console, Group
from rich.live import Live

from proctor.cli.cluster.following import Sight
from proctor.cli.output import terminal
from proctor.cli.record.troubles import troubles
from proctor.cli.views.progress import Activity, progress_line, progress_view
from proctor.cli.views.run import score_lines, title, trouble_lines


def show(sights: Iterator[Sight]) -> Sight:
    """Returns the last one."""
    screen = terminal.console()
    return _redraw(sights, screen) if screen.is_interactive else _log(sights)


def _redraw(sights: Iterator[Sight], screen: Console) -> Sight:
    with Live(console=screen, auto_refresh=False) as live:
        for sight in sights:
            found, now = troubles(sight.run, sight.results), datetime.now(UTC)
            lines = progress_view(sight.run, found, _active(sight), now, screen.height)
            live.update(Group(*map(terminal.fitted, lines)), refresh=True)
    return sight


def _log(sights: Iterator[Sight]) -> Sight:
    said: list[str] = []
    known: set[tuple[str, str]] = set()
    for sight in sights:
        lines = [] if said else title(sight.run)
        facts = [
            progress_line(sight.run.status),
            *(f"  {item.task}: {item.phase}" for item in _active(sight)),
        ]
        lines += [terminal.line(f"{datetime.now():%H:%M:%S}  {fact}") for fact in facts if fact not in said]
        found = {(trouble.reason, trouble.cure): trouble for trouble in troubles(sight.run, sight.results)}
        terminal.show([*lines, *trouble_lines([found[cause] for cause in found if cause not in known])])
        said, known = facts, set(found)
    terminal.show([terminal.line(), *score_lines(sight.run.status)])
    return sight


def _active(sight: Sight) -> list[Activity]:
    repeated = sight.run.spec.attempts > 1
    return [
        Activity(f"{item.task} #{item.attempt}" if repeated else item.task, *item.phase, item.pod.node or "")
        for item in sight.pods
    ]
