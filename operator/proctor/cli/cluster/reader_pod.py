"""A short-lived Pod that mounts a run's stored files read-only, and streams them out."""

import io
import posixpath
import secrets
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

from proctor.api import labels
from proctor.api.base import Json
from proctor.api.plan import ReadPlan
from proctor.cli.cluster.connection import FORBIDDEN, Cluster
from proctor.controller.cluster.client import JOBS, PODS
from proctor.controller.cluster.hints import latest_warnings
from proctor.controller.manifests.objects import reference
from proctor.controller.manifests.steps import FILE_ACCESS, NO_GPU
from proctor.controller.manifests.volumes import Volumes
from proctor.controller.observed.pods import Pod
from proctor.controller.observed.resources import Run
from proctor.errors import ProctorError
from proctor.storage.archives import unpack
from proctor.storage.untrusted import Limits

ROLE = "reader"
_START_SECONDS = 300
_LIFE_SECONDS = 4 * 3600  # ends a Pod whose CLI was killed outright
_MAX_FILES = 5_000_000
_RESOURCES = {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}}
_READ = [("command", word) for word in ("python", "-m", "proctor.steps.read")]
_STREAMS = [(stream, "true") for stream in ("stdin", "stdout", "stderr")]
EXEC = "exec?" + urlencode([("container", ROLE), *_READ, *_STREAMS])  # a webhook may add other containers


def read(cluster: Cluster, run: Run, paths: list[str], into: Path) -> None:
    """Each path that exists arrives in `into`, named by its place in the list."""
    plan = ReadPlan(storage=run.binding.benchmark.storage, paths=paths)
    with _running(cluster, manifest(run, paths, _pull_secrets(cluster))) as name:
        output = cluster.client.execute(
            PODS.path(cluster.namespace, name, EXEC), f"{plan.to_json()}\n".encode()
        )
        with closing(cluster.stream(output)) as chunks:
            unpack(_Chunks(chunks), into, Limits(shutil.disk_usage(into).free, _MAX_FILES))  # type: ignore[arg-type]


def manifest(run: Run, paths: list[str], pull_secrets: list[Json]) -> Json:
    storage, wishes, volumes = run.binding.benchmark.storage, run.spec.pod, Volumes()
    container = {
        "name": ROLE,
        "image": run.binding.step_image,
        "command": ["sleep", str(_LIFE_SECONDS)],
        "env": [NO_GPU],
        "volumeMounts": [
            *volumes.storage(storage, _folders_to_mount(paths), read_only=True),
            *volumes.secrets(ROLE, storage),
        ],
        "resources": _RESOURCES,
        "securityContext": FILE_ACCESS,
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"proctor-{ROLE}-{secrets.token_hex(5)}",
            "namespace": run.owner.namespace,
            "labels": wishes.labels | {labels.ROLE: ROLE},
            "annotations": wishes.annotations,
            "ownerReferences": [reference(run.owner)],
        },
        "spec": {
            "containers": [container],
            "volumes": volumes.declared(),
            "restartPolicy": "Never",
            "activeDeadlineSeconds": _LIFE_SECONDS,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
            "serviceAccountName": storage.s3 and storage.s3.service_account_name,
            "nodeSelector": wishes.node_selector,
            "tolerations": wishes.tolerations,
            "imagePullSecrets": pull_secrets,
        },
    }


def _folders_to_mount(paths: list[str]) -> list[str]:
    """Within each run's folder, the least that holds the attempts asked for."""
    attempts = defaultdict(list)
    for parts in (path.split("/") for path in paths):
        attempts[parts[1]].append("/".join(parts[:4]))
    return [posixpath.commonpath(folders) for folders in attempts.values()]


def _pull_secrets(cluster: Cluster) -> list[Json]:
    """Those that the chart gives to the step image, as an index Job shows them."""
    try:
        jobs = cluster.items(JOBS, labelSelector=f"{labels.ROLE}=index")
    except ProctorError as error:
        if error.reason != FORBIDDEN:
            raise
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
        with suppress(ProctorError):  # it may never have been made, and otherwise it has its deadline
            cluster.request("DELETE", PODS.path(cluster.namespace, name))


def _await_start(cluster: Cluster, name: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while (pod := Pod.of(cluster.require(PODS, name))).phase != "Running":
        container = pod.container(ROLE)
        hopeless = pod.ended or container.reason not in ("", "ContainerCreating", "PodInitializing")
        if hopeless or time.monotonic() > deadline or "not found" in (pod.unschedulable or ""):
            cause = container.message or pod.unschedulable or pod.message or _hint(cluster, pod)
            raise ProctorError("ReadFailed", f"the Pod that reads the stored files did not start: {cause}")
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
