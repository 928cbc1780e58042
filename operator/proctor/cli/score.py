"""`proctor score`: a benchmark's metrics for scores that were measured elsewhere."""

import json
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

app = typer.Typer(help="Compute a benchmark's metrics from a table of scores.", no_args_is_help=True)


@app.command()
def frontier_engineering(
    scores: Annotated[Path, typer.Argument(help="A CSV file with two columns: task and score.")],
    task_set: Annotated[
        Literal["v1", "v1_non_gpu", "v1_filtered", "v1_lite"],
        typer.Option("--set", case_sensitive=False, help="The tasks that count."),
    ] = "v1_non_gpu",
    podium: Annotated[
        Literal["2026-04", "2026-09"] | None,
        typer.Option(help="The medal table that fits the evaluators. Without it there are no medals."),
    ] = None,
    output: Annotated[
        Literal["table", "json"], typer.Option("--output", "-o", help="json is a run's status.metrics.")
    ] = "table",
) -> None:
    """Give the raw score, the medal scores and the rank, as a run's status would."""
    from proctor.benchmarks.frontier_engineering.score_table import score_table

    board = score_table(scores, task_set, podium)
    if output == "json":
        print(json.dumps(board.metrics, indent=2))
    else:
        for name, label in board.metric_labels.items():
            print(f"{name:<18}{board.metrics.get(name, '-')!s:<25}{label}")
        print(", ".join(f"{name} {count}" for name, count in board.counts.items()))
    no_podium = "No medals: give --podium 2026-04, or 2026-09 for upstream's evaluators since 2026-09-16."
    for note in board.notes if podium else [*board.notes, no_podium]:
        print(f"note: {note}", file=sys.stderr)
