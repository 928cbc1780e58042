"""`proctor watch`."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from proctor.cli.options import Context, Kubeconfig, Namespace
from proctor.errors import UserError

if TYPE_CHECKING:
    from proctor.api.run import RunStatus
    from proctor.cli.cluster.following import Sight

NOT_FINAL, UNDER = 1, 3  # exit statuses; 2 is an error of the command itself


def watch(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run's name.")],
    fail_under: Annotated[
        list[str] | None,
        typer.Option(metavar="METRIC=VALUE", help="Exit with 3 if the metric ends lower; repeatable."),
    ] = None,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Follow a run to its end. Exits with 0 if it ends final, and with 1 if not."""
    floors = [_floor(text) for text in fail_under or ()]
    from proctor.cli.cluster.connection import connect
    from proctor.cli.cluster.following import follow
    from proctor.cli.views import watching

    with connect(namespace, context, kubeconfig) as cluster:
        status = watching.show(_checking_names(follow(cluster, run), floors)).run.status
    shortfalls = [_shortfall(status, name, least) for name, least in floors]
    for shortfall in filter(None, shortfalls):
        typer.echo(shortfall, err=True)
    raise typer.Exit(NOT_FINAL if not status.final else UNDER if any(shortfalls) else 0)


def _floor(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        if name.strip() and math.isfinite(least := float(value)):
            return name.strip(), least
    except ValueError:
        pass
    raise UserError(f"--fail-under takes METRIC=VALUE, such as score=60, and not {text!r}")


def _checking_names(sights: Iterator["Sight"], floors: list[tuple[str, float]]) -> Iterator["Sight"]:
    """A misspelt metric is refused now, and not days later."""
    for sight in sights:
        known = sorted(sight.run.status.metrics | sight.run.status.metric_labels)
        if known and (wrong := [name for name, _ in floors if name not in known]):
            raise UserError(f"--fail-under: the run has no {wrong[0]}; it has {', '.join(known)}")
        yield sight


def _shortfall(status: "RunStatus", name: str, least: float) -> str | None:
    if (value := status.metrics.get(name)) is None:
        return f"{name} is unavailable, and must be at least {least}"
    return f"{name} is {value}, which is under {least}" if value < least else None
