"""Scores a table of tasks and their scores that was measured elsewhere."""

import csv
import difflib
import io
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from proctor.benchmarks.frontier_engineering import scoring, tables
from proctor.benchmarks.frontier_engineering.scoring import TaskState, TaskValue
from proctor.benchmarks.interface import Scoreboard
from proctor.errors import UserError
from proctor.wording import some_of

MAX_BYTES = 1 << 20


def score_table(path: Path, task_set: str, podium: str | None) -> Scoreboard:
    """Every task of the set counts as selected, so one that the table lacks has no score."""
    scores = read_scores(path)
    selected = {task: _task_value(task, scores, podium) for task in tables.members(task_set)}
    board = scoring.score(selected, task_set, podium)
    if outside := [task for task in scores if task not in selected]:
        return replace(board, notes=[*board.notes, f"Not in {task_set}: {some_of(outside)}."])
    return board


def _task_value(task: str, scores: dict[str, float | None], podium: str | None) -> TaskValue:
    category = tables.category_of(tables.listed_tasks()[task].folder)
    if scores.get(task) is not None:
        return TaskValue(category, TaskState.EVALUATED, scores[task])
    # Upstream's later tables leave the score of an invalid program empty.
    return TaskValue(
        category, TaskState.FORFEITED if task in scores and podium == "2026-09" else TaskState.UNAVAILABLE
    )


def read_scores(path: Path) -> dict[str, float | None]:
    """Task ids with their scores, which are None where the cell is empty."""
    ids = {_key(task): task for task in tables.listed_tasks()}
    scores: dict[str, float | None] = {}
    for line, cells in _rows(path):
        cells.sort(key=lambda cell: _key(cell) not in ids)  # the task may be in either column
        where, task = f"{path}, line {line}", ids.get(_key(cells[0]))
        if not task and not scores and _is_heading(cells, ids):
            continue
        if not task:
            close = difflib.get_close_matches(_key(cells[0][:100]), ids, n=1)
            hint = f"did you mean {ids[close[0]]}?" if close else "each row is a task's id and its score"
            raise UserError(f"{where}: {cells[0][:100]!r} is not one of the 48 tasks; {hint}")
        if task in scores:
            raise UserError(f"{where}: {task} is there twice; give the mean of its attempts in one row")
        if len(cells) > 2:
            raise UserError(
                f"{where} has {len(cells)} columns; keep only the task and its score, written like 1234.5"
            )
        scores[task] = _number(cells[1], where) if len(cells) == 2 else None
    if all(score is None for score in scores.values()):
        raise UserError(
            f"{path} has no scores; each row is a task's id and its score, such as JobShop/abz,80.5"
        )
    return scores


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Line numbers and cells, without empty rows, comments, or empty columns on either side."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise UserError(f"{path} is larger than 1 MiB, which a table of 48 scores is not")
    try:
        text = content.decode("utf-8-sig")
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=_separator(text), skipinitialspace=True)
        for row in reader:
            cells = [cell.strip() for cell in row]
            filled = [number for number, cell in enumerate(cells) if cell]
            if filled and not cells[filled[0]].startswith("#"):
                yield reader.line_num, cells[filled[0] : filled[-1] + 1]
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"{path} cannot be read; save it as CSV in UTF-8 ({error})") from error


def _separator(text: str) -> str:
    """The one that most lines have. The comma loses a tie, since it may then be a decimal mark."""
    return max("\t;|,", key=lambda separator: sum(separator in line for line in text.splitlines()))


def _key(name: str) -> str:
    """Equal for a task's id and for its name in upstream's leaderboard."""
    return name.replace("/", "_").lower()


def _is_heading(cells: list[str], ids: dict[str, str]) -> bool:
    if difflib.get_close_matches(_key(cells[0][:100]), ids, n=1, cutoff=0.8):
        return False
    return all(_float(cell) is None for cell in cells)


def _number(cell: str, where: str) -> float:
    number = _float(cell)
    if number is None or not math.isfinite(number):
        raise UserError(
            f"{where}: {cell[:40]!r} is not a score; write it like -1234.5, or leave the cell empty"
        )
    return number


def _float(cell: str) -> float | None:
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
