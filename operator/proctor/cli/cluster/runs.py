"""Reads runs, results and catalogs from the cluster."""

from typing import TypeVar

from pydantic import ValidationError

from proctor.api import labels
from proctor.api.base import Json, bad_field
from proctor.api.catalog import Catalog
from proctor.api.result import ResultSpec
from proctor.cli.cluster.connection import Cluster
from proctor.cli.record.record import Record
from proctor.errors import UserError
from proctor.kube.catalogs import Catalogs
from proctor.kube.client import BENCHMARKS, RESULTS, RUNS
from proctor.kube.metadata import version_of
from proctor.kube.resources import Benchmark, Run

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


def read_benchmark(cluster: Cluster, name: str) -> tuple[Benchmark, Catalog]:
    benchmark = parse(Benchmark, cluster.require(BENCHMARKS, name))
    if not benchmark.status.catalog:
        causes = (f"{condition.reason}: {condition.message}" for condition in benchmark.status.conditions)
        cause = next(causes, "the operator has not seen it; try `proctor doctor`")
        raise UserError(f"Benchmark {name} has no catalog yet: {cause}")
    return benchmark, read_catalog(cluster, benchmark.status.catalog.digest)


def read_record(cluster: Cluster, run: Run) -> Record:
    if not run.status.binding:
        return Record(run)
    results, counts = read_results(cluster, run), run.status.tasks
    if not run.status.phase.ended:  # the status may lag, and the rows are to add up to its metrics
        del results[counts.total - counts.pending - counts.running if counts else 0 :]
    return Record(run, read_catalog(cluster, run.binding.catalog_digest), results)


def read_results(cluster: Cluster, run: Run) -> list[ResultSpec]:
    """Oldest first."""
    bodies = cluster.items(RESULTS, labelSelector=f"{labels.OWNER_UID}={run.owner.uid}")
    return [ResultSpec.model_validate(body["spec"]) for body in sorted(bodies, key=version_of)]


def read_catalog(cluster: Cluster, digest: str) -> Catalog:
    if catalog := cluster.ask(lambda: Catalogs(cluster.client).load(cluster.namespace, digest)):
        return catalog
    cure = f"annotate the Benchmark with {labels.REINDEX} to make them again"
    raise UserError(f"the ConfigMaps of catalog {digest} are gone; {cure}")
