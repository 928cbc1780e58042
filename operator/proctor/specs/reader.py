"""The short-lived Pod through which the command line reads a run's stored files."""

import posixpath
import secrets
from collections import defaultdict

from proctor.api import labels
from proctor.api.base import Json
from proctor.kube.resources import Run
from proctor.specs.pod import NO_GPU, PodBuilder

READER = "reader"
_LIFE_SECONDS = 4 * 3600  # ends a Pod whose command line was killed outright
_RESOURCES = {"requests": {"cpu": "100m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}}


def reader_pod(run: Run, paths: list[str]) -> Json:
    storage, wishes, pod = run.binding.benchmark.storage, run.spec.pod, PodBuilder(run.binding.step_image)
    mounts = [*pod.storage(storage, _folders_to_mount(paths), read_only=True), *pod.secrets(READER, storage)]
    pull_secrets = [*run.binding.image_pull_secrets, *wishes.image_pull_secrets]
    idle = {"command": ["sleep", str(_LIFE_SECONDS)], "env": [NO_GPU]}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": f"proctor-{READER}-{secrets.token_hex(5)}",
            "namespace": run.owner.namespace,
            "labels": wishes.labels | {labels.ROLE: READER},
            "annotations": wishes.annotations,
            "ownerReferences": [run.owner.reference],
        },
        "spec": {
            **pod.spec(pod.step(READER, mounts, _RESOURCES) | idle),
            "activeDeadlineSeconds": _LIFE_SECONDS,
            "terminationGracePeriodSeconds": 0,
            "serviceAccountName": storage.s3 and storage.s3.service_account_name,
            "nodeSelector": wishes.node_selector,
            "tolerations": wishes.tolerations,
            "imagePullSecrets": [each.to_dict() for each in pull_secrets],
        },
    }


def _folders_to_mount(paths: list[str]) -> list[str]:
    """Within each run's folder, the least that holds the attempts asked for."""
    attempts = defaultdict(list)
    for parts in (path.split("/") for path in paths):
        attempts[parts[1]].append("/".join(parts[:4]))
    return [posixpath.commonpath(folders) for folders in attempts.values()]
