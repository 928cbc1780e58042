"""What would keep task Pods out of the namespace: its limits and its queues."""

from collections.abc import Iterator

from kubernetes.utils.quantity import parse_quantity

from proctor.api.report import Stage
from proctor.cli.cluster.connection import Cluster
from proctor.cli.cluster.runs import with_catalog
from proctor.cli.doctor import CheckResult, Severity
from proctor.cli.doctor.workloads import unended_runs
from proctor.kube.client import LIMIT_RANGES, Kind
from proctor.specs.effective_settings import requests_and_limits
from proctor.wording import some_of

_KUEUE = "kueue.x-k8s.io"


def limits(cluster: Cluster) -> Iterator[CheckResult]:
    """Proctor fits its own containers to a LimitRange, and never a task's."""
    ceilings = [
        (each["metadata"]["name"], resource, amount)
        for each in cluster.items(LIMIT_RANGES)
        for rule in each["spec"]["limits"]
        for resource, amount in rule.get("max", {}).items()
        if rule["type"] in ("Container", "Pod") and resource in ("cpu", "memory", "ephemeral-storage")
    ]
    for run in unended_runs(cluster) if ceilings else ():
        tasks = [task.at(stage) for task in with_catalog(cluster, run).tasks.values() for stage in Stage]
        needs = [(task.id, vars(requests_and_limits(run.spec, task)[1])) for task in tasks]
        for name, resource, amount in ceilings:
            most = parse_quantity(amount)
            if over := sorted({task for task, need in needs if need[resource.replace("-", "_")] > most}):
                message = (
                    f"the LimitRange {name} allows {amount} of {resource}, too little for {some_of(over)}"
                )
                cure = "Raise it, or start a run with lower pod.resources.limits, which is a departure."
                yield CheckResult(Severity.PROBLEM, f"run {run.owner.name}", message, cure)


def queues(cluster: Cluster) -> Iterator[CheckResult]:
    names = sorted({run.spec.queue.name for run in unended_runs(cluster) if run.spec.queue})
    groups = cluster.request("GET", "/apis")["groups"] if names else []
    version = next(
        (each["preferredVersion"]["groupVersion"] for each in groups if each["name"] == _KUEUE), ""
    )
    for name in names:
        if not (version and (local := cluster.get(Kind(version, "LocalQueue", "localqueues"), name))):
            cure = "Create it, and install Kueue if that is missing."
            yield CheckResult(Severity.PROBLEM, "queues", f"there is no LocalQueue {name}", cure)
            continue
        shared = local["spec"]["clusterQueue"]
        spec = cluster.request("GET", f"/apis/{version}/clusterqueues/{shared}")["spec"]
        covered = {each for group in spec.get("resourceGroups", ()) for each in group["coveredResources"]}
        if missing := sorted({"cpu", "memory", "ephemeral-storage"} - covered):
            message = (
                f"the ClusterQueue {shared} does not cover {', '.join(missing)}, which every Job requests"
            )
            yield CheckResult(Severity.WARNING, "queues", message, "Add that to its coveredResources.")
