"""summary.json and summary.csv of a folder of Harbor trials, byte for byte as upstream writes them."""

import csv
import json
from collections import Counter
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Any

from proctor.benchmarks.frontier_challenge.scoring import METRIC_DEFINITION, Mark, Totals, TrialState, total
from proctor.benchmarks.frontier_challenge.verdict import Verdict, read_object, read_verdict
from proctor.errors import UserError
from proctor.storage.atomic import adding_to

Row = dict[str, Any]

_PASS_RULE = "evaluation_complete == 1 and 0.999 < task_score <= 1.0"
_ERRORS = {
    TrialState.NO_REWARD: "no reward.json (trial errored or is still running)",
    TrialState.INVALID_SCORE: "invalid task_score: expected a finite number in [0, 1]",
    TrialState.MISSING_ARTIFACT: "required artifact missing from submission - genuine 0",
}
_COLUMNS = (
    *("task_id", "trial_name", "agent", "model", "task_score", "passed", "evaluation_complete"),
    *("scored_zero_missing_artifact", "error"),
)


def read_job(job: Path, expected: int, task_ids: Collection[str] = ()) -> tuple[Totals, list[Row]]:
    if not job.is_dir():
        raise UserError(f"{job} is not a folder")
    trials = [trial for folder in sorted(job.iterdir()) if (trial := _read_trial(folder))]
    trials = [(row, mark) for row, mark in trials if not task_ids or row["task_id"] in task_ids]
    rows = [row for row, _ in trials]
    _check(rows, expected)
    return total([mark for _, mark in trials], expected), rows


def write_summary(job: Path, totals: Totals, rows: list[Row], shown_as: Path | None = None) -> None:
    """Writes both files into `job`, or neither."""
    summary = {
        "job_dir": str(shown_as or job.resolve()),
        "metric_definition": METRIC_DEFINITION,
        "pass_rule": _PASS_RULE,
    }
    with adding_to(job, force=True) as made:
        (made / "summary.json").write_bytes(
            json.dumps(summary | asdict(totals) | {"rows": rows}, indent=2).encode()
        )
        with (made / "summary.csv").open(
            "w", encoding="utf-8", errors="backslashreplace", newline=""
        ) as file:
            csv.writer(file).writerows([_COLUMNS, *([_cell(row[name]) for name in _COLUMNS] for row in rows)])


def trial_verdict(trial: Path) -> Verdict:
    output = trial / "artifacts/app/output"
    return read_verdict(trial / "verifier", submission_empty=not (output.is_dir() and any(output.iterdir())))


def _read_trial(folder: Path) -> tuple[Row, Mark] | None:
    config = read_object(folder / "config.json")
    if config is None:
        return None
    task, agent = (part if isinstance(part := config.get(key), dict) else {} for key in ("task", "agent"))
    path, verdict = task.get("path"), trial_verdict(folder)
    return {
        "task_id": (PurePosixPath(path).name if isinstance(path, str) else "") or folder.name,
        "trial_name": folder.name,
        "agent": agent.get("name"),
        "model": agent.get("model_name"),
        "task_score": verdict.task_score,
        "passed": float(verdict.mark.passed),
        "evaluation_complete": verdict.evaluation_complete,
        "error": _ERRORS.get(verdict.state),
        "scored_zero_missing_artifact": verdict.state is TrialState.MISSING_ARTIFACT,
    }, verdict.mark


def _check(rows: list[Row], expected: int) -> None:
    """Upstream's refusals, in its order and words."""
    if expected < 1:
        raise UserError("expected_total must be positive")
    if repeated := [id for id, count in Counter(row["task_id"] for row in rows).items() if count > 1]:
        raise UserError(
            "duplicate task trials: select one predeclared attempt per task; do not select by score"
            f" ({repeated[0]!r} has several)",
        )
    if len(rows) > expected:
        raise UserError(
            "more tasks than expected_total; check the evaluation scope"
            f" ({len(rows)} found, {expected} expected)",
        )


def _cell(value: Any) -> Any:
    # The one difference from upstream: a spreadsheet must not run a name as a formula.
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
