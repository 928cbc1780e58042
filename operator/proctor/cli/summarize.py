"""`proctor summarize`."""

from pathlib import Path
from typing import Annotated

import typer


def summarize(
    job: Annotated[Path, typer.Argument(metavar="JOB_DIR", help="A folder of trials in Harbor's layout.")],
    expected_total: Annotated[int, typer.Option(metavar="N", help="The denominator.")] = 97,
    task_id: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Keep only this task; repeatable. N stays as it is."),
    ] = None,
) -> None:
    """Score FrontierChallenge trials, and write upstream's summary.json and summary.csv."""
    from proctor.benchmarks.frontier_challenge import official, summary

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
