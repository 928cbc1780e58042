"""`proctor report`."""

from pathlib import Path
from typing import Annotated

import typer

from proctor.cli.options import Context, Kubeconfig, Namespace
from proctor.errors import UserError


def report(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs, or exported folders.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html", help="The page to write.")],
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Write one self-contained web page about one or more runs."""
    from proctor.cli.finding import finder
    from proctor.cli.page import render
    from proctor.storage.atomic import replacing

    if output.suffix.lower() not in (".html", ".htm") or not output.parent.is_dir():
        raise UserError(f"-o takes a file that ends in .html, in a folder that exists, not {output}")
    with finder(namespace, context, kubeconfig) as find:
        records = [find.masked_record(run) for run in runs]
        curves = [find.curves(run, record) for run, record in zip(runs, records, strict=True)]
    page = render(records, curves)
    with replacing(output) as draft:
        draft.write_text(page, encoding="utf-8")
    print(f"Wrote {output}")
