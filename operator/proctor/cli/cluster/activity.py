"""What a run's Pods are doing."""

import json
from dataclasses import dataclass
from datetime import datetime

from proctor.api import labels
from proctor.api.report import Stage
from proctor.cli.cluster.connection import Cluster
from proctor.kube.client import PODS
from proctor.kube.pods import Pod
from proctor.kube.resources import Run


@dataclass(frozen=True)
class TaskPod:
    task: str
    attempt: int
    stage: Stage
    pod: Pod

    @property
    def phase(self) -> tuple[str, datetime]:
        """In a word or two, and since when."""
        pod, (stage, preflight, task) = self.pod, map(self.pod.container, ("stage", "preflight", "task"))
        if task.finished_at:
            return "saving", task.finished_at
        if task.started_at:
            return "solving" if self.stage is Stage.SOLVE else "verifying", task.started_at
        if not pod.node:
            return "waiting for a node", pod.created_at
        if any("Image" in container.reason for container in pod.containers.values()):
            return "waiting for an image", pod.created_at
        if preflight.started_at:
            return "preflight", preflight.started_at
        return f"staging to {self.stage}" if stage.started_at else f"starting to {self.stage}", pod.created_at


def task_pods(cluster: Cluster, run: Run) -> list[TaskPod]:
    """Oldest first."""
    selector = f"{labels.OWNER_UID}={run.owner.uid},{labels.ROLE} in ({','.join(Stage)})"
    found = []
    for body in cluster.items(PODS, labelSelector=selector):
        notes, role = body["metadata"]["annotations"], body["metadata"]["labels"][labels.ROLE]
        attempt = json.loads(notes[labels.PLAN])["attempt"]
        found.append(TaskPod(notes[labels.TASK], attempt, Stage(role), Pod.of(body)))
    return sorted(found, key=lambda item: item.pod.created_at)
