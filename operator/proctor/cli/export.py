"""`proctor export`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from proctor.cli.options import Context, Kubeconfig, Namespace
from proctor.cli.output.data import warn
from proctor.cli.output.text import counted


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
    from proctor.cli.record.troubles import why_not_final

    with connect(namespace, context, kubeconfig) as cluster:
        record = read_record(cluster, read_run(cluster, run))
        losses = write_export(record, folder, partial(fetch, cluster, record.run), diagnostics)
    for loss in losses:
        warn(f"{loss}, and is left out")
    if not record.run.status.final:
        warn(f"the run is {why_not_final(record)}")
    if diagnostics:
        warn("the verifiers' logs can reveal answers; do not publish them")
    print(f"Exported {counted(len(record.results), 'attempt')} of {record.name} to {folder}")
