"""What the checks share: a Benchmark on a copy of a folder, and runs of it."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hack.check_baselines import apply, get
from hack.cluster.paths import DATA
from hack.cluster.shell import ClusterError, run
from proctor.api import labels
from proctor.api.base import API_VERSION

Json = dict[str, Any]
NAME = "dataset"


def volume(namespace: str, folder: str) -> Json:
    return {"persistentVolumeClaim": {"claimName": "data", "path": f"{namespace}/{folder}"}}


def add_benchmark(namespace: str, dataset: Path, spec: Json) -> Json:
    """Returns the catalog's summary. `spec` can name the dataset's copy as the folder `tasks`."""
    run("rsync", "--archive", "--mkpath", "--exclude=.git", f"{dataset}/", DATA / namespace / "tasks")
    defaults = {
        "format": "Harbor",
        "source": volume(namespace, "tasks"),
        "storage": volume(namespace, "storage"),
    }
    apply(namespace, _resource("Benchmark", NAME, defaults | spec))
    status = _await_phase(namespace, f"benchmark/{NAME}", ("Ready", "Failed"))
    if status["phase"] == "Failed":
        raise ClusterError(f"Indexing failed: {status['conditions'][0]['message']}")
    return dict(status["catalog"])


def start_run(namespace: str, name: str, spec: Json) -> None:
    # Small enough for a laptop.
    resources = {"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"ephemeral-storage": "2Gi"}}
    defaults = {"benchmarkRef": {"name": NAME}, "retries": {"limit": 0}, "pod": {"resources": resources}}
    apply(namespace, _resource("EvaluationRun", name, defaults | spec))


def await_results(namespace: str, name: str) -> dict[str, Json]:
    status = _await_phase(namespace, f"evaluationrun/{name}", ("Succeeded", "Failed"))
    items = get(namespace, "taskresults")["items"]
    if own := [item["spec"] for item in items if item["metadata"]["labels"][labels.RUN] == name]:
        return {result["task"]: result for result in own}
    raise ClusterError(f"The run {name} did not start: {status['conditions'][0]['message']}")


def _resource(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _await_phase(namespace: str, what: str, phases: Iterable[str]) -> Json:
    while (status := get(namespace, what).get("status", {})).get("phase") not in phases:
        time.sleep(3)
    return dict(status)
