"""`proctor logs`: an agent's or a verifier's output, from its Pod or, once that is gone, from the storage."""

import codecs
import difflib
import re
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from proctor.api import labels
from proctor.api.attempt import AttemptKey
from proctor.api.report import Stage
from proctor.api.result import Try
from proctor.cli.cluster.connection import Cluster
from proctor.cli.cluster.runs import attempt_pods, read_run, with_catalog
from proctor.cli.cluster.stored_files import fetch
from proctor.cli.output import printable
from proctor.cli.record import problems
from proctor.errors import UserError
from proctor.inside import paths
from proctor.kube.client import JOBS, PODS
from proctor.kube.jobs import Job
from proctor.kube.resources import Run
from proctor.kube.results import read_result
from proctor.storage.layout import LOGS_FOLDER
from proctor.wording import some_of

_COLOURS = r"\x1b\[[0-9;]*m"
_FILES = {Stage.SOLVE: paths.AGENT_OUTPUT, Stage.VERIFY: paths.VERIFIER_OUTPUT}


def print_logs(cluster: Cluster, name: str, task: str, attempt: int, verify: bool, follow: bool) -> None:
    record = with_catalog(cluster, read_run(cluster, name))
    record.require_started()
    if attempt > record.run.spec.attempts:
        raise UserError(f"--attempt is at most {record.run.spec.attempts} in this run")
    key, stage = AttemptKey(_task_named(task, record.tasks), attempt), Stage.VERIFY if verify else Stage.SOLVE
    chunks = _output(cluster, record.run, record.tasks[key.task].shared, key, stage, follow)
    for text in codecs.iterdecode(chunks, "utf-8", errors="replace"):
        print(printable(re.sub(r"\r\n?", "\n", re.sub(_COLOURS, "", text))), end="", flush=True)


def _task_named(name: str, tasks: Collection[str]) -> str:
    matches = [name] if name in tasks else [task for task in tasks if name.casefold() in task.casefold()]
    if len(matches) == 1:
        return matches[0]
    nearest = matches or difflib.get_close_matches(name, tasks, n=1, cutoff=0)
    fault = "several tasks match" if matches else "the run has no task"
    raise UserError(f"{fault} {name!r}; did you mean {some_of(nearest)}?")


def _output(
    cluster: Cluster, run: Run, shared: bool, key: AttemptKey, stage: Stage, follow: bool
) -> Iterator[bytes]:
    """Of the latest try. With `follow`, waits for one that has yet to start."""
    while True:
        pods = [p.pod for p in attempt_pods(cluster, run) if (p.task, p.attempt, p.stage) == (*key, stage)]
        if pods and not pods[-1].ended and pods[-1].container("task").started_at:
            return _live(cluster, pods[-1].name, follow)
        tries, over = _tries(cluster, run, key, stage)
        if over:
            # Under Shared isolation the solve Job has the verifier's output too.
            own = [past for past in tries if shared or past.stage is stage]
            return _stored(cluster, run, key, stage, own, tries)
        if not follow:
            causes = [f"{problem.reason}: {problem.message}" for problem in problems(run, [])]
            cause = f" ({causes[0]})" if causes else ""
            raise UserError(f"{_who(key, stage)} is not running{cause}; -f waits for it")
        time.sleep(1)
        run = read_run(cluster, run.owner.name)


def _live(cluster: Cluster, pod: str, follow: bool) -> Iterator[bytes]:
    path = PODS.path(cluster.namespace, pod, f"log?container=task&follow={str(follow).lower()}")
    with closing(cluster.stream(cluster.client.chunks(path))) as chunks:
        yield from chunks


def _tries(cluster: Cluster, run: Run, key: AttemptKey, stage: Stage) -> tuple[list[Try], bool]:
    """The attempt's ended tries, and whether this stage will have no more."""
    if result := cluster.ask(lambda: read_result(cluster.client, run.owner, key)):
        return result.tries, True
    for body in cluster.items(JOBS, labelSelector=f"{labels.OWNER_UID}={run.owner.uid},{labels.ROLE}=verify"):
        if stage is Stage.SOLVE and (attempt := Job.of(body).attempt) and attempt.key == key:
            return attempt.history, True
    return [], run.status.phase.ended


def _stored(
    cluster: Cluster, run: Run, key: AttemptKey, stage: Stage, own: list[Try], tries: list[Try]
) -> Iterator[bytes]:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "output")
        if folder := next((past.files for past in reversed(own) if past.files), None):
            stored = f"{folder}/{LOGS_FOLDER}/{_FILES[stage].relative_to(paths.LOGS)}"
            fetch(cluster, run, {stored: file}, Path(scratch))
        if not file.is_file():
            cause = f"{tries[-1].reason}: {tries[-1].message}" if tries else "the attempt never started"
            raise UserError(f"there is no output of {_who(key, stage)}; {cause}")
        with file.open("rb") as content:
            yield from iter(lambda: content.read(1 << 16), b"")


def _who(key: AttemptKey, stage: Stage) -> str:
    return f"the {'agent' if stage is Stage.SOLVE else 'verifier'} of {key.task}"
