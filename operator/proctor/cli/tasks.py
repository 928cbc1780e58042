"""`proctor tasks`."""

from pathlib import Path
from typing import Annotated

import typer

from proctor.cli.options import Context, Kubeconfig, Namespace, Output
from proctor.errors import UserError


def tasks(
    benchmark: Annotated[
        str | None, typer.Argument(metavar="BENCHMARK", help="Its name. The default is the run's.")
    ] = None,
    run: Annotated[
        Path | None,
        typer.Option(
            "--filename", "-f", "--run", help="A run's manifest, whose selection and cost to preview."
        ),
    ] = None,
    output: Output = "table",
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """List a Benchmark's tasks, or those that a run would select and the most that they can cost."""
    from proctor.cli.cluster.connection import connect
    from proctor.cli.cluster.runs import read_benchmark
    from proctor.cli.manifests.preview import listing, preview, read_run_manifest
    from proctor.cli.output import data, terminal
    from proctor.cli.views.catalog import catalog_view

    spec, its_namespace = read_run_manifest(run) if run else (None, None)
    if not (name := benchmark or (spec and spec.benchmark_ref.name)):
        raise UserError("name a Benchmark, or give a run's manifest with -f")
    with connect(namespace or its_namespace, context, kubeconfig) as cluster:
        found, catalog = read_benchmark(cluster, name)
    rows, obstacle = preview(spec, found, catalog) if spec else (listing(catalog), None)
    if output == "table":
        terminal.show(catalog_view(catalog, rows, spec))
    elif output == "json":
        data.print_json(rows)
    else:
        data.print_csv(list(rows[0]), (row | {"sets": " ".join(row["sets"])} for row in rows))
    if obstacle:
        data.warn(f"this run would not start: {obstacle.reason}: {obstacle.message}")
        raise typer.Exit(1)
