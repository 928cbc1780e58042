"""`proctor logs`."""

import codecs
import difflib
import re
from collections.abc import Collection
from typing import Annotated

import typer

from proctor.cli.options import Context, Kubeconfig, Namespace
from proctor.cli.output.text import harmless
from proctor.errors import UserError
from proctor.wording import some_of

_COLOURS = r"\x1b\[[0-9;]*m"


def logs(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run's name.")],
    task: Annotated[str, typer.Argument(metavar="TASK", help="A task's id, or a part that only it has.")],
    verify: Annotated[
        bool, typer.Option("--verify", help="Show the verifier's output, which can reveal answers.")
    ] = False,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for it, and follow it.")] = False,
    attempt: Annotated[int, typer.Option(min=1, help="Which attempt.")] = 1,
    namespace: Namespace = None,
    context: Context = None,
    kubeconfig: Kubeconfig = None,
) -> None:
    """Print an agent's output, from its Pod or from the storage."""
    from proctor.api.attempt import AttemptKey
    from proctor.api.report import Stage
    from proctor.cli.cluster.connection import connect
    from proctor.cli.cluster.output import output
    from proctor.cli.cluster.runs import read_catalog, read_run
    from proctor.cli.record.record import Record

    with connect(namespace, context, kubeconfig) as cluster:
        found = read_run(cluster, run)
        binding = found.status.binding
        record = Record(found, read_catalog(cluster, binding.catalog_digest) if binding else None)
        record.require_started()
        if attempt > found.spec.attempts:
            raise UserError(f"--attempt is at most {found.spec.attempts} in this run")
        key = AttemptKey(_task_named(task, record.tasks), attempt)
        stage = Stage.VERIFY if verify else Stage.SOLVE
        chunks = output(cluster, found, record.tasks[key.task].shared, key, stage, follow)
        for text in codecs.iterdecode(chunks, "utf-8", errors="replace"):
            print(harmless(re.sub(r"\r\n?", "\n", re.sub(_COLOURS, "", text))), end="", flush=True)


def _task_named(name: str, tasks: Collection[str]) -> str:
    matches = [name] if name in tasks else [task for task in tasks if name.casefold() in task.casefold()]
    if len(matches) == 1:
        return matches[0]
    nearest = matches or difflib.get_close_matches(name, tasks, n=1, cutoff=0)
    fault = "several tasks match" if matches else "the run has no task"
    raise UserError(f"{fault} {name!r}; did you mean {some_of(nearest)}?")
