"""What the kubelet shows of a task's Compose services."""

from datetime import datetime, timedelta

from proctor.api.attempt import Pending
from proctor.api.service import Compose
from proctor.inside.ports import IN_USE
from proctor.kube.pods import Container, Pod
from proctor.reasons import Reason

_MOST_RESTARTS = 3  # about a minute, for a service that exits until another is up
_QUOTED_CHARACTERS = 300
_PORT_TAKEN = ", since its port is taken: all services of a Pod share one network"


def awaited_service(pod: Pod, compose: Compose, now: datetime) -> Pending | None:
    """A service that keeps the task from starting. One that has failed is past its deadline."""
    for service in compose.services:
        container = pod.container(service.container)
        # Not by the kubelet's reason. For a sidecar that is seldom CrashLoopBackOff.
        if container.restarts >= _MOST_RESTARTS and not container.is_running:
            message = f"the service {service.name} keeps ending, {how_it_ended(container)}"
            ended_at = container.finished_at or container.last_finished_at or now
            return Pending(Reason.SERVICE_FAILED, message, ended_at)
        if service.is_one_shot and container.started_at and container.is_running:
            deadline = container.started_at + timedelta(seconds=compose.one_shot_seconds)
            if now < deadline:
                message = f"Pod {pod.name} waits for the service {service.name}"
                return Pending(Reason.STARTING, message, deadline)
            limit = f"the task's build_timeout_sec of {compose.one_shot_seconds} s"
            message = f"the service {service.name} did not end within {limit}"
            return Pending(Reason.SERVICE_FAILED, message, deadline)
    return None


def how_it_ended(service: Container) -> str:
    """Describes its latest end. It is only for one before the task began, since it quotes the log."""
    if service.exit_code is None:
        code, reason, log = service.last_exit_code, service.last_reason, service.last_message
    else:
        code, reason, log = service.exit_code, service.reason, service.message
    text = f"with exit code {code} ({reason})"
    if IN_USE.search(log):
        text += _PORT_TAKEN
    if last_words := " ".join(log.split())[-_QUOTED_CHARACTERS:]:
        text += f"; its log has {last_words!r}"
    return text


def ended_during_task(pod: Pod) -> dict[str, str]:
    """By container name, the kubelet's reason for each service that ended or was down while the task ran."""
    task = pod.main

    def is_during_the_task(moment: datetime | None) -> bool:
        if not (moment and task.started_at and task.finished_at):
            return False
        return task.started_at < moment < task.finished_at

    ended = {}
    for name, service in pod.services.items():
        came_back_late = service.restarts > 0 and is_during_the_task(service.started_at)
        never_came_back = service.restarts > 0 and _is_down_at_end(service, task)
        if is_during_the_task(service.last_finished_at) or came_back_late or _came_back_after(service, task):
            ended[name] = service.last_reason
        elif is_during_the_task(service.finished_at) or never_came_back:
            ended[name] = service.reason
    return ended


def stayed_down(service: Container, task: Container) -> bool:
    """Whether a service that ended while the task ran did anything but come back at its first restart."""
    return service.restarts > 1 or _is_down_at_end(service, task)


def why_down(name: str, service: Container) -> str:
    """It quotes nothing, since the task may have written into the service's log."""
    text = f"{name} kept ending while the task ran, or was down at its end"
    lacked_port = any(IN_USE.search(log) for log in (service.message, service.last_message))
    return text + _PORT_TAKEN if lacked_port else text


def _came_back_after(service: Container, task: Container) -> bool:
    """Whether the task ended while the service was between two starts."""
    if not (service.restarts and service.started_at and task.started_at and task.finished_at):
        return False
    was_up_first = service.started_at <= task.started_at  # a task can begin and end within one second
    had_outlived_it = service.last_finished_at is not None and service.last_finished_at >= task.finished_at
    return service.started_at >= task.finished_at and not (was_up_first or had_outlived_it)


def _is_down_at_end(service: Container, task: Container) -> bool:
    if _came_back_after(service, task):
        return True
    if service.finished_at and task.finished_at:
        return service.finished_at < task.finished_at
    return service.started_at is None  # it waits for its next start
