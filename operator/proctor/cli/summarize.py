"""`proctor summarize`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from proctor.cli.record.record import Record


def summarize(
    job: Annotated[Path, typer.Argument(metavar="JOB_DIR", help="A folder of trials in Harbor's layout.")],
    expected_total: Annotated[
        int | None, typer.Option(metavar="N", help="The denominator: 97, or an exported run's own.")
    ] = None,
    task_id: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Keep only this task; repeatable. N stays as it is."),
    ] = None,
) -> None:
    """Score FrontierChallenge trials, and write upstream's summary.json and summary.csv."""
    from proctor.benchmarks.frontier_challenge import official, scoring, summary

    record = _exported_run(job)
    if record and record.catalog.metric_definition != scoring.METRIC_DEFINITION:
        _rescore(record)
        return
    if expected_total is None:
        expected_total = len(record.tasks) if record else official.TASKS
    totals = summary.summarize(job, expected_total, task_id or ())
    print(f"Pass Rate  {totals.pass_rate:.1%} ({totals.n_passed} of {expected_total})")
    print(f"Score      {totals.mean_task_score_100:.1f}")
    print(
        f"Graded {totals.n_graded} (zeros for a missing artifact: {totals.n_zero_missing_artifact}),"
        f" verifier failed {totals.n_verifier_failed}, missing or errored {totals.n_missing_or_errored}"
    )
    if not totals.complete:
        print("Not complete: tasks that were not graded add nothing, and still count.")
    if expected_total != official.TASKS:
        print(f"A subset or another suite: this is not the {official.TASKS}-task {official.NAME} result.")
    print(f"Wrote {job / 'summary.json'} and {job / 'summary.csv'}")


def _exported_run(job: Path) -> "Record | None":
    """Later attempts are one folder further down."""
    from proctor.cli.record import folder

    places = (job, job.resolve().parent) if job.resolve().name.startswith("attempt-") else (job,)
    return next((folder.read(place) for place in places if folder.is_export(place)), None)


def _rescore(record: "Record") -> None:
    """A run under another scoring policy is scored again by that one, from its attempts."""
    for name, value in record.rescored().metrics.items():
        print(f"{name:<18}{value}")
