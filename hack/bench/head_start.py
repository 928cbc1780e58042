"""Results that are written directly, so that the end of a large run can be measured without its start."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from hack.bench.baseline import solved
from proctor.api.catalog import Task
from proctor.api.report import Outcome, Stage
from proctor.controller.cluster.client import RESULTS
from proctor.controller.manifests.objects import task_result
from proctor.controller.observed.resources import Run
from proctor.controller.reconcile.records import result_of
from tests.support.kube import Kube


def write_results(site: Kube, run: Run, tasks: Sequence[Task]) -> None:
    def write(task: Task) -> None:
        ticket = solved(run, task)
        verdict = {"stage": Stage.VERIFY, "outcome": Outcome.SCORED, "reason": "Graded", "score": 1.0}
        graded = ticket.earlier[0].model_copy(update=verdict)
        site.create(RESULTS, task_result(run.owner, result_of(run, task, ticket.after(graded), graded)))

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(write, tasks))
