"""A short-lived Pod that mounts a run's stored files read-only, and streams them out."""

import io
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

from proctor.api import labels
from proctor.api.base import Json
from proctor.api.plan import ReadPlan
from proctor.cli.cluster.connection import Cluster, ForbiddenError
from proctor.errors import UserError
from proctor.kube.client import JOBS, PODS
from proctor.kube.events import latest_warnings
from proctor.kube.pods import Pod
from proctor.kube.resources import Run
from proctor.specs.reader import READER, reader_pod
from proctor.storage.archives import unpack
from proctor.storage.untrusted import Limits

_START_SECONDS = 300
_MAX_FILES = 5_000_000
_READ = [("command", word) for word in ("python", "-m", "proctor.steps.read")]
_STREAMS = [(stream, "true") for stream in ("stdin", "stdout", "stderr")]
EXEC = "exec?" + urlencode([("container", READER), *_READ, *_STREAMS])  # a webhook may add other containers


def read(cluster: Cluster, run: Run, paths: list[str], into: Path) -> None:
    """Each path that exists arrives in `into`, named by its place in the list."""
    plan = ReadPlan(storage=run.binding.benchmark.storage, paths=paths)
    with _running(cluster, reader_pod(run, paths, _pull_secrets(cluster))) as name:
        output = cluster.client.execute(
            PODS.path(cluster.namespace, name, EXEC), f"{plan.to_json()}\n".encode()
        )
        with closing(cluster.stream(output)) as chunks:
            unpack(_Chunks(chunks), into, Limits(shutil.disk_usage(into).free, _MAX_FILES))  # type: ignore[arg-type]


def _pull_secrets(cluster: Cluster) -> list[Json]:
    """Those that the chart gives to the step image, as an index Job shows them."""
    try:
        jobs = cluster.items(JOBS, labelSelector=f"{labels.ROLE}=index")
    except ForbiddenError:
        return []
    return next((job["spec"]["template"]["spec"].get("imagePullSecrets", []) for job in jobs), [])


@contextmanager
def _running(cluster: Cluster, pod: Json) -> Iterator[str]:
    name = pod["metadata"]["name"]
    try:
        cluster.ask(lambda: cluster.client.create(PODS, pod))
        _await_start(cluster, name)
        yield name
    finally:
        with suppress(UserError):  # it may never have been made, and otherwise it has its deadline
            cluster.request("DELETE", PODS.path(cluster.namespace, name))


def _await_start(cluster: Cluster, name: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while (pod := Pod.of(cluster.require(PODS, name))).phase != "Running":
        container = pod.container(READER)
        hopeless = pod.ended or container.reason not in ("", "ContainerCreating", "PodInitializing")
        if hopeless or time.monotonic() > deadline or "not found" in (pod.unschedulable or ""):
            cause = container.message or pod.unschedulable or pod.message or _hint(cluster, pod)
            raise UserError(f"the Pod that reads the stored files did not start: {cause}")
        time.sleep(0.25)


def _hint(cluster: Cluster, pod: Pod) -> str:
    warnings = cluster.ask(lambda: latest_warnings(cluster.client, cluster.namespace, {pod.uid}))
    return warnings.get(pod.uid) or "no Event says why"


class _Chunks:
    """Short reads, since the reader sends nothing more after the archive's end."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._current = io.BytesIO()

    def read(self, size: int) -> bytes:
        while not (data := self._current.read(size)):
            self._current = io.BytesIO(next(self._chunks))
        return data
