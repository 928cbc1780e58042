"""Why a Job has not started its work, and how long that may last."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from proctor.controller.observed.scene import Scene
from proctor.kube.events import MISSING_SECRET
from proctor.kube.jobs import Job
from proctor.kube.pods import Pod
from proctor.reasons import Reason

_IMAGE_REASONS = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_USUAL_REASONS = ("", "PodInitializing", "ContainerCreating")
_BUSY = re.compile(r"Insufficient |Too many pods")


@dataclass(frozen=True)
class Wait:
    reason: str
    message: str
    deadline: datetime | None = None  # None: it is a queue, and waiting in one is no failure


def why_waiting(job: Job, scene: Scene, patience: timedelta, check_time: timedelta) -> Wait | None:
    """None once the main container runs. `check_time` is what `preflight` may take on top of `patience`."""
    pod, hint = scene.pod(job), scene.hints.get(job.uid)
    if pod is None:
        return _without_pod(job, hint, patience)
    if pod.node is None:
        return _without_node(pod, scene, patience)
    if any(pod.container(main).started_at for main in ("task", "index", "probe")):
        return None
    deadline = pod.arrived_at + patience
    for name, container in pod.containers.items():
        if container.reason in _IMAGE_REASONS:
            return Wait(Reason.IMAGE_PULL_FAILED, f"container {name}: {container.message}", deadline)
        if container.exit_code is None and container.reason not in _USUAL_REASONS:
            return Wait(Reason.START_STALLED, f"container {name}: {container.message}", deadline)
    if hint and awaits_kubelet(pod):
        return Wait(
            Reason.SECRET_MISSING if MISSING_SECRET.search(hint) else Reason.START_STALLED, hint, deadline
        )
    if pod.container("preflight").started_at:
        deadline += check_time
    return Wait(Reason.STARTING, f"Pod {pod.name} is pulling images, staging files or in preflight", deadline)


def awaits_kubelet(pod: Pod) -> bool:
    """The Pod has a node and no container yet. If it is stuck there, only an Event says why."""
    return pod.node is not None and not any(container.started_at for container in pod.containers.values())


def _without_pod(job: Job, hint: str | None, patience: timedelta) -> Wait:
    if job.suspended:
        return Wait(Reason.QUEUED, hint or "the Job waits to be admitted by its queue")
    if hint and "exceeded quota" in hint:
        return Wait(Reason.QUOTA_EXCEEDED, hint)
    if hint:
        return Wait(Reason.POD_REFUSED, hint, (job.started_at or job.created_at) + patience)
    return Wait(Reason.STARTING, f"Job {job.name} has no Pod yet")


def _without_node(pod: Pod, scene: Scene, patience: timedelta) -> Wait:
    if pod.unschedulable is None:
        return Wait(Reason.STARTING, f"Pod {pod.name} waits for the scheduler")
    if mismatch := scene.mismatches.get(pod.uid):
        return Wait(Reason.NO_MATCHING_NODE, mismatch.message, mismatch.since + patience)
    if _BUSY.search(pod.unschedulable):
        return Wait(Reason.NODES_BUSY, pod.unschedulable)
    return Wait(Reason.UNSCHEDULABLE, pod.unschedulable, pod.created_at + patience)
