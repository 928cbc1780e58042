"""Reads runs, with their catalogs, results and Pods, from the cluster."""

import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

from pydantic import ValidationError

from proctor.api import labels
from proctor.api.base import Json, bad_field
from proctor.api.catalog import Catalog
from proctor.api.report import Stage
from proctor.api.result import ResultSpec
from proctor.cli.cluster.connection import Cluster
from proctor.cli.output import warn
from proctor.cli.run_record import RunRecord
from proctor.errors import UserError
from proctor.kube.client import BENCHMARKS, PODS, RUNS
from proctor.kube.metadata import version_of
from proctor.kube.pods import Pod
from proctor.kube.resources import Benchmark, Run
from proctor.kube.results import result_bodies

Resource = TypeVar("Resource", Benchmark, Run)


def parse(resource: type[Resource], body: Json) -> Resource:
    try:
        return resource.of(body)
    except ValidationError as error:
        newer = "its status is from a later Proctor; upgrade this command"
        cause = bad_field(error) if error.title.endswith("Spec") else newer
        name = f"{body['kind']} {body['metadata']['name']}"
        raise UserError(f"{name} cannot be read: {cause}") from error


def read_run(cluster: Cluster, name: str) -> Run:
    return parse(Run, cluster.require(RUNS, name))


def selected_runs(cluster: Cluster, selector: str) -> list[Run]:
    """The runs with these labels, oldest first."""
    bodies = cluster.items(RUNS, labelSelector=selector)
    if not bodies:
        raise UserError(f"no run in namespace {cluster.namespace} has the labels {selector}")
    return [parse(Run, body) for body in oldest_first(bodies)]


def oldest_first(bodies: list[Json]) -> list[Json]:
    return sorted(bodies, key=lambda body: body["metadata"]["creationTimestamp"])


def latest_runs(cluster: Cluster, selector: str) -> list[str]:
    """The names of the runs with these labels, but for those that another of them continues."""
    runs = selected_runs(cluster, selector)
    successors = {uid: run.owner.name for run in runs for uid in run.superseded}
    for run in runs:
        if successor := successors.get(run.owner.uid):
            warn(f"{run.owner.name} is left out, since {successor} continues it")
    return [run.owner.name for run in runs if run.owner.uid not in successors]


def read_benchmark(cluster: Cluster, name: str) -> tuple[Benchmark, Catalog]:
    benchmark = parse(Benchmark, cluster.require(BENCHMARKS, name))
    if not benchmark.status.catalog:
        causes = (f"{condition.reason}: {condition.message}" for condition in benchmark.status.conditions)
        cause = next(causes, "the operator has not seen it; try `proctor doctor`")
        raise UserError(f"Benchmark {name} has no catalog yet: {cause}")
    return benchmark, read_catalog(cluster, benchmark.status.catalog.digest)


def read_record(cluster: Cluster, name: str) -> RunRecord:
    run = read_run(cluster, name)
    record = with_catalog(cluster, run)  # first, so that the results reuse the memory that parsing it takes
    results = read_results(cluster, run) if run.status.binding else []
    if not run.status.phase.ended:  # the status may lag, and the rows are to add up to its metrics
        del results[run.status.recorded :]
    elif len(results) < run.status.recorded:
        deleted = run.status.recorded - len(results)
        warn(f"{deleted} of the TaskResults of run {run.owner.name} were deleted from the cluster")
    return replace(record, results=results)


def read_ancestors(cluster: Cluster, run: Run) -> list[Run]:
    """The earlier runs whose work it has inherited, as far as the cluster still has them."""
    found = []
    for ancestor in run.status.binding.lineage if run.status.binding else []:
        body = cluster.get(RUNS, ancestor.name)
        if body and body["metadata"]["uid"] == ancestor.uid:
            found.append(parse(Run, body))
    return found


def with_catalog(cluster: Cluster, run: Run) -> RunRecord:
    """A record that has no results."""
    return RunRecord(run, read_catalog(cluster, run.binding.catalog_digest) if run.status.binding else None)


def read_results(cluster: Cluster, run: Run) -> list[ResultSpec]:
    """The run's results, oldest first."""

    async def parsed() -> AsyncIterator[tuple[int, ResultSpec]]:
        async for body in result_bodies(
            cluster.client, cluster.namespace, run.owner.uid, run.status.recorded
        ):
            yield version_of(body), ResultSpec.model_validate(body["spec"])

    return [result for _, result in sorted(cluster.gather(parsed), key=lambda each: each[0])]


def read_catalog(cluster: Cluster, digest: str) -> Catalog:
    if catalog := cluster.ask(lambda: cluster.catalogs.load(cluster.namespace, digest)):
        return catalog
    cure = f"annotate the Benchmark with {labels.REINDEX} to make them again"
    raise UserError(f"the ConfigMaps of catalog {digest} are gone; {cure}")


@dataclass(frozen=True)
class AttemptPod:
    task: str
    attempt: int
    stage: Stage
    pod: Pod

    @property
    def phase(self) -> tuple[str, datetime]:
        """What the Pod is doing, in a word or two, and since when."""
        pod = self.pod
        task = pod.container("task")
        preflight = pod.container("preflight")
        if task.finished_at:
            return "saving", task.finished_at
        if task.started_at:
            work = "solving" if self.stage is Stage.SOLVE else "verifying"
            return work, task.started_at
        if not pod.node:
            return "waiting for a node", pod.created_at
        if any("Image" in container.reason for container in pod.containers.values()):
            return "waiting for an image", pod.created_at
        if preflight.started_at:
            return "preflight", preflight.started_at
        if pod.container("stage").started_at:
            return f"staging to {self.stage}", pod.created_at
        return f"starting to {self.stage}", pod.created_at


def attempt_pods(cluster: Cluster, run: Run) -> list[AttemptPod]:
    """The run's solve and verify Pods, oldest first."""
    selector = f"{labels.OWNER_UID}={run.owner.uid},{labels.ROLE} in ({','.join(Stage)})"
    found = []
    for body in cluster.items(PODS, labelSelector=selector):
        annotations = body["metadata"]["annotations"]
        attempt = json.loads(annotations[labels.PLAN])["attempt"]
        stage = Stage(body["metadata"]["labels"][labels.ROLE])
        found.append(AttemptPod(annotations[labels.TASK], attempt, stage, Pod.of(body)))
    return sorted(found, key=lambda item: item.pod.created_at)
