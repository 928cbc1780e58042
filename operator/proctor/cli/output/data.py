"""Output for other programs."""

import csv
import json
import sys
from collections.abc import Iterable, Mapping, Sequence

from proctor.cli.output.text import harmless


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def warn(message: str) -> None:
    print(f"warning: {harmless(message)}", file=sys.stderr)


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    # A spreadsheet runs a cell that begins so. Numbers are not text here, so they keep their sign.
    return "'" * value.lstrip().startswith(tuple("=+-@")) + harmless(value)
