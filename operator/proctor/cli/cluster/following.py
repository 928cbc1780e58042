"""Looks at a run again and again, until it has ended."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from proctor.api.result import ResultSpec
from proctor.cli.cluster.activity import TaskPod, task_pods
from proctor.cli.cluster.connection import Cluster, UnreachableError
from proctor.cli.cluster.runs import read_results, read_run
from proctor.cli.output.data import warn
from proctor.errors import UserError
from proctor.kube.resources import Run

_PATIENCE_SECONDS = 900  # with a control plane that is being upgraded, or a laptop's network


@dataclass(frozen=True)
class Sight:
    run: Run
    results: list[ResultSpec]  # as of the last failure: they are many, and only failures are shown
    pods: list[TaskPod]


def follow(cluster: Cluster, name: str) -> Iterator[Sight]:
    sight, lost_at = _look(cluster, read_run(cluster, name), None), None
    yield sight
    while not sight.run.status.phase.ended:
        time.sleep(1 + len(sight.pods) / 20)
        try:
            sight, lost_at = _look(cluster, read_run(cluster, name), sight), None
        except UnreachableError as error:
            if lost_at and time.monotonic() - lost_at > _PATIENCE_SECONDS:
                raise
            if not lost_at:
                lost_at = time.monotonic()
                warn(f"trying again for {_PATIENCE_SECONDS // 60} minutes: {error}")
        yield sight


def _look(cluster: Cluster, run: Run, last: Sight | None) -> Sight:
    if last and last.run.owner.uid != run.owner.uid:
        raise UserError(f"run {run.owner.name} was deleted and applied again; watch it anew")
    results = last.results if last else []
    if _unscored(run) != (_unscored(last.run) if last else 0):
        results = read_results(cluster, run)
    pods = [] if run.status.phase.ended else [item for item in task_pods(cluster, run) if not item.pod.ended]
    return Sight(run, results, pods)


def _unscored(run: Run) -> int:
    tasks = run.status.tasks
    return tasks.total - tasks.pending - tasks.running - tasks.scored if tasks else 0
