"""The command line's entry point."""

import io
import signal
import sys

import typer

from proctor.cli import (
    compare,
    doctor,
    export,
    images,
    logs,
    options,
    report,
    results,
    score,
    seal,
    summarize,
    tasks,
    unseal,
    validate,
    watch,
)
from proctor.cli.output.text import harmless
from proctor.errors import UserError

app = typer.Typer(
    help="Run AI-agent benchmarks on Kubernetes, and read their results.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.callback()(options.before_the_command)
app.command()(validate.validate)
app.command()(tasks.tasks)
app.command()(watch.watch)
app.command()(results.results)
app.command()(logs.logs)
app.command()(compare.compare)
app.command()(report.report)
app.command()(export.export)
app.command()(doctor.doctor)
app.add_typer(images.app, name="images")
app.add_typer(score.app, name="score")
app.command()(seal.seal)
app.command()(unseal.unseal)
app.command()(summarize.summarize)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that reader Pods and drafts are removed
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack what an agent wrote
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (UserError, OSError) as error:
        print(f"error: {harmless(str(error))}", file=sys.stderr)
        sys.exit(2)
