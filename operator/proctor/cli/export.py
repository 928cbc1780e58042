"""`proctor export`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli.options import Context, Kubeconfig, Namespace


def export(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run's name.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    diagnostics: Annotated[
        bool, typer.Option("--diagnostics", help="Add the verifiers' logs, which can reveal answers.")
    ] = False,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Copy a run's summary, attempts and provenance to a folder."""
    from proctor.cli.cluster.connection import connect
    from proctor.cli.cluster.runs import read_record, read_run
    from proctor.cli.cluster.stored import fetch
    from proctor.cli.record.exporting import write_export

    with connect(namespace, context, kubeconfig) as cluster:
        record = read_record(cluster, read_run(cluster, run))
        losses = write_export(record, folder, partial(fetch, cluster, record.run), diagnostics)
    status = record.run.status
    for loss in losses:
        print(f"warning: {loss}, and is left out", file=sys.stderr)
    if not status.final:
        print(f"warning: the run is {status.phase}, and its score is not final", file=sys.stderr)
    if diagnostics:
        print("warning: the verifiers' logs can reveal answers; do not publish them", file=sys.stderr)
    print(f"Exported {len(record.results)} attempt(s) of {record.name} to {folder}")
