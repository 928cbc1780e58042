"""The options that commands share with kubectl."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Namespace = Annotated[
    str | None, typer.Option("--namespace", "-n", help="The namespace. The default is the context's.")
]
Context = Annotated[str | None, typer.Option(help="The kubeconfig context.")]
Kubeconfig = Annotated[Path | None, typer.Option(help="The kubeconfig file. The default is KUBECONFIG.")]
Output = Annotated[Literal["table", "json", "csv"], typer.Option("--output", "-o", help="The format.")]

RUN_OR_FOLDER = "A run's name, or a folder that `proctor export` wrote."


def before_the_command(
    invocation: typer.Context,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """As with kubectl, these options may also come first."""
    given = {"namespace": namespace, "context": context, "kubeconfig": kubeconfig}
    invocation.default_map = {invocation.invoked_subcommand or "": {k: v for k, v in given.items() if v}}
