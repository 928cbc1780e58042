"""`proctor compare`."""

from typing import Annotated

import typer

from proctor.cli.options import Context, Kubeconfig, Namespace, Output
from proctor.errors import UserError


def compare(
    runs: Annotated[
        list[str],
        typer.Argument(metavar="RUN RUN...", help="Runs or exported folders. The first is the baseline."),
    ],
    output: Output = "table",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show how runs differ, task by task, with a paired confidence interval."""
    from proctor.cli.finding import finder
    from proctor.cli.output import data, terminal
    from proctor.cli.record import comparison
    from proctor.cli.views.comparison import comparison_view, every_task

    if len(runs) < 2:
        raise UserError("name at least two runs; the first is the baseline")
    with finder(namespace, context, kubeconfig) as find:
        records = [find.record(run) for run in runs]
    scores = dict(zip(comparison.labels(records), map(comparison.task_scores, records), strict=True))
    comparisons = comparison.against_first(records)
    if output == "table":
        terminal.show(comparison_view(records, scores, comparisons))
    elif output == "json":
        metrics = {name: record.run.status.metrics for name, record in zip(scores, records, strict=True)}
        data.print_json({"metrics": metrics, "scores": scores, "comparisons": list(map(vars, comparisons))})
    else:
        columns = {f"{name} score": by_task for name, by_task in scores.items()}
        columns |= {f"{pair.run} change": {**pair.differences} for pair in comparisons}
        rows = (
            {"task": task} | {name: columns[name].get(task) for name in columns}
            for task in every_task(scores)
        )
        data.print_csv(["task", *columns], rows)
        for warning in dict.fromkeys(warning for pair in comparisons for warning in pair.warnings):
            data.warn(warning)
