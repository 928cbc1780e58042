"""The command line's entry point."""

import sys

import typer

from proctor.cli import score, seal, summarize, unseal
from proctor.errors import ProctorError

app = typer.Typer(
    help="Run AI-agent benchmarks on Kubernetes, and read their results.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(score.app, name="score")
app.command()(seal.seal)
app.command()(unseal.unseal)
app.command()(summarize.summarize)


def main() -> None:
    try:
        app()
    except (ProctorError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
