"""Output for people: coloured and fitted on a terminal, plain and uncut in a pipe."""

import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from proctor.cli.output import one_line, printable

Span = str | tuple[str, str]  # text, or text with its style

_WIDEST_COLUMN = 100  # one long cell must not push every row off the screen


def console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def line(*spans: Span) -> Text:
    parts = ((span, "") if isinstance(span, str) else span for span in spans)
    return Text.assemble(*((printable(text).replace("\n", " "), style) for text, style in parts))


def heading(title: str) -> list[Text]:
    return [Text(), line((title, "bold"))]


def table(header: Sequence[str], rows: Iterable[Sequence[Span]], numeric: Sequence[str] = ()) -> list[Text]:
    """Columns as kubectl sets them. On a terminal each row is cut to one line."""
    cells = [[(title, "dim") for title in header]]
    for row in rows:
        cells.append([(one_line(c), "") if isinstance(c, str) else (one_line(c[0]), c[1]) for c in row])
    widths = [
        min(max(cell_len(text) for text, _ in column), _WIDEST_COLUMN) for column in zip(*cells, strict=True)
    ]
    lines = []
    for row in cells:
        joined = Text(no_wrap=True, overflow="ellipsis")
        for title, width, (text, style) in zip(header, widths, row, strict=True):
            gap = " " * (width - cell_len(text))
            joined.append(f"{gap}{text}  " if title in numeric else f"{text}{gap}  ", style)
        joined.rstrip()
        lines.append(joined)
    return lines


def fitted(text: Text) -> RenderableType:
    """A line that has to wrap keeps its indentation."""
    indent = len(text.plain) - len(text.plain.lstrip())
    return Padding.indent(text[indent:], indent) if indent and not text.no_wrap else Group(text)


def show(lines: Iterable[Text]) -> None:
    screen = console()
    for text in lines:
        if screen.is_terminal:
            screen.print(fitted(text))
        else:
            print(text.plain)
    sys.stdout.flush()
