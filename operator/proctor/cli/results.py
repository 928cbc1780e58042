"""`proctor results`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from proctor.cli.options import RUN_OR_FOLDER, Context, Kubeconfig, Namespace, Output

if TYPE_CHECKING:
    from proctor.cli.record.record import Record

_COLUMNS = (
    *("task", "attempt", "category", "outcome", "score", "reason", "message"),
    *("waitingSeconds", "solveSeconds", "verifySeconds"),
    *("inputTokens", "outputTokens", "node", "inheritedFrom"),
)


def results(
    run: Annotated[str, typer.Argument(metavar="RUN", help=RUN_OR_FOLDER)],
    output: Output = "table",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Show a run's metrics, its tasks, and what is missing and why."""
    from proctor.cli.finding import finder
    from proctor.cli.output import data, terminal
    from proctor.cli.record.troubles import troubles, why_not_final
    from proctor.cli.views.run import results_view

    with finder(namespace, context, kubeconfig) as find:
        record = find.record(run)
    if output == "table":
        terminal.show(results_view(record))
    elif output == "csv":
        data.print_csv(_COLUMNS, _rows(record))
        if not record.run.status.final:
            data.warn(f"the run is {why_not_final(record)}")
    else:
        status = record.run.status.model_dump(
            mode="json", exclude={"binding", "conditions", "in_flight", "observed_generation"}
        )
        problems = [vars(trouble) for trouble in troubles(record.run, record.results)]
        data.print_json({"run": record.name, **status, "problems": problems, "results": _rows(record)})


def _rows(record: "Record") -> list[dict[str, Any]]:
    """One for every attempt. Those that have not ended have no outcome."""
    rows = []
    for task, attempts in record.attempts.items():
        for attempt, result in enumerate(attempts, 1):
            row = dict.fromkeys(_COLUMNS) | {"task": task, "attempt": attempt}
            row["category"] = record.tasks[task].category
            if result:
                known = result.to_dict() | (result.usage.to_dict() if result.usage else {})
                known |= {f"{phase}Seconds": seconds for phase, seconds in result.seconds}
                known["node"] = result.hardware.node
                row |= {name: known[name] for name in (*_COLUMNS, "details") if name in known}
            rows.append(row)
    return rows
