"""How a solve or verify Job ended, and whose doing that was.

The rule throughout: only evidence that the task cannot produce makes a failure the infrastructure's.
"""

from datetime import datetime, timedelta

from proctor.api.report import Outcome, Report, Stage
from proctor.controller.observed.scene import Scene
from proctor.inside.launch import TERMINATED_EXIT_CODE
from proctor.kube.jobs import Job
from proctor.kube.pods import Pod
from proctor.reasons import Reason

# A Pod on a dead node stays Terminating for ever.
_OVERDUE = timedelta(seconds=30)
_NOT_RUN = ("StartError", "ContainerCannotRun")
_NODE_LOST = ("Unknown", "ContainerStatusUnknown")


def fault(reason: str, message: str) -> Report:
    return Report(outcome=Outcome.INFRASTRUCTURE_FAILED, reason=reason, message=message)


def is_over(pod: Pod, now: datetime) -> bool:
    return pod.ended or pod.gone or (pod.delete_by is not None and now > pod.delete_by + _OVERDUE)


def verdict(job: Job, stage: Stage, scene: Scene) -> Report | None:
    """None while the Job may still come to something."""
    pod, preempted = scene.pod(job), _was_preempted(job, scene)
    if pod is None:
        return _preemption() if preempted else _without_evidence(job, stage)
    # A Pod that is deleted before its task has started has nothing to save, and may be slow to stop.
    abandoned = pod.delete_by is not None and pod.container("task").started_at is None
    if not (abandoned or is_over(pod, scene.now)):
        return None
    if _ended_by_itself(pod):
        return _own_ending(pod, stage)
    if preempted and job.generation > 1:  # no queue has had a hand in a Job that was never edited
        return _preemption()
    if pod.gone and not (pod.ended or pod.interruption):  # it ended and went between two watches
        return _unseen_end(job, stage)
    if pod.reason == "Evicted" and not pod.interruption and pod.container("preflight").exit_code == 0:
        return Report(outcome=stage.failure, reason=Reason.DISK_LIMIT_EXCEEDED, message=pod.message)
    return _failed_start(pod) or _loss(pod)


def cut_short(pod: Pod, start_allowance: timedelta) -> Report | None:
    """A Pod's deadline counts from its arrival on the node, so a late start takes time from the task."""
    task = pod.container("task")
    late = task.started_at is not None and task.started_at > pod.arrived_at + start_allowance
    if late and pod.reason == "DeadlineExceeded" and task.exit_code != 0:
        return fault(Reason.START_STALLED, "the Pod started too late to give the task all of its time")
    return None


def _was_preempted(job: Job, scene: Scene) -> bool:
    """A queue suspended the Job after admitting it. That deletes the Pod and counts no failure.

    If we were away and saw no Pod go, the edits of the Job's spec still tell: admitted, suspended, admitted.
    """
    pods = len(scene.pods.get(job.uid, ()))
    return pods > 1 or job.generation > 3 or (job.suspended and (pods > 0 or job.generation > 2))


def _preemption() -> Report:
    return fault(Reason.PREEMPTED, "the queue took back the Job's place")


def _without_evidence(job: Job, stage: Stage) -> Report | None:
    return _unseen_end(job, stage) if job.over and job.confirmed else None


def _unseen_end(job: Job, stage: Stage) -> Report:
    if stage is Stage.SOLVE:
        # The agent may have been done. The verify Job finds the report, or its absence, in the storage.
        return Report(reason=Reason.REPORT_LOST)
    return fault(Reason.POD_LOST, f"the {'Job' if job.gone else 'Pod'} was removed before its end was seen")


def _ended_by_itself(pod: Pod) -> bool:
    """The task ran, and ended before anybody else set out to end it."""
    task = pod.container("task")
    if task.finished_at is None or task.reason in (*_NOT_RUN, *_NODE_LOST):
        return False
    if pod.reason == "Evicted" and not pod.interruption:
        return task.exit_code == 0 and pod.container("collect").report is not None
    # Times cannot tell, since the API server moves a deletion's timestamp. The supervisor's exit code can.
    out_of_memory = task.reason == "OOMKilled" and task.exit_code != TERMINATED_EXIT_CODE
    return pod.interruption is None or task.exit_code == 0 or out_of_memory


def _own_ending(pod: Pod, stage: Stage) -> Report:
    collect = pod.container("collect")
    if (report := collect.report) is None:
        if collect.reason == "OOMKilled":
            message = "what the task left is too much to read"
            return Report(outcome=stage.failure, reason=Reason.COLLECT_FAILED, message=message)
        return _loss(pod)
    out_of_memory = pod.container("task").reason == "OOMKilled"
    if out_of_memory and report.reason == Reason.AGENT_CRASHED:  # it may have outlived a child's death
        update = {"reason": Reason.AGENT_OUT_OF_MEMORY, "message": "the agent ran out of memory"}
        return report.model_copy(update=update)
    if out_of_memory and report.outcome is stage.failure:
        return report.model_copy(update={"message": f"{report.message} (the task ran out of memory)"})
    return report


def _failed_start(pod: Pod) -> Report | None:
    for name in ("stage", "preflight"):
        if (report := pod.container(name).report) and report.outcome:
            return report
    if pod.interruption:
        return None
    for name in ("stage", "agent", "preflight", "task"):
        container = pod.container(name)
        if container.exit_code and container.reason not in _NODE_LOST:
            cause = container.message if container.reason in _NOT_RUN else f"exit code {container.exit_code}"
            return fault(Reason.START_FAILED, f"container {name} failed: {container.reason}: {cause}")
    return fault(Reason.START_FAILED, f"{pod.reason}: {pod.message}") if pod.reason else None


def _loss(pod: Pod) -> Report:
    if pod.interruption:
        return fault(Reason.DISRUPTED, pod.interruption.message)
    return fault(Reason.POD_LOST, f"Pod {pod.name} ended without a report; its node may have restarted")
