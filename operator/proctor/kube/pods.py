"""A Pod, in the fields that decisions need."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from pydantic import ValidationError

from proctor.api import labels
from proctor.api.base import Json
from proctor.api.report import Report
from proctor.api.service import CONTAINER_PREFIX
from proctor.kube.limits import lowered_limits
from proctor.kube.metadata import conditions_of, moment, version_of
from proctor.reasons import Reason

JOB_UID_LABEL = "batch.kubernetes.io/controller-uid"
MISSING_SECRET = re.compile(r'secrets? "([^"]+)" not found|non-existent secret key')  # the kubelet's words
NO_FREE_DEVICE = "cannot allocate all claims"  # the scheduler's, where a DRA driver has the devices
_OVERDUE = timedelta(seconds=30)  # a Pod on a dead node stays Terminating for ever
_NEVER = "1970-01-01T00:00:00Z"  # the start of a container that the runtime could not start
# Decisions go by containers' names. Any other container, such as one that a webhook adds, decides nothing.
_SETUP = ("stage", "agent", "preflight")


@dataclass(frozen=True, slots=True)
class Container:
    started_at: datetime | None = None
    finished_at: datetime | None = None
    exit_code: int | None = None
    reason: str = ""  # why it waits, or why it ended
    message: str = ""
    image_id: str = ""
    restarts: int = 0  # the fields above are about its latest start
    last_message: str = ""  # this and the next three are about the start before that
    last_exit_code: int | None = None
    last_reason: str = ""
    last_finished_at: datetime | None = None

    @classmethod
    def of(cls, status: Json) -> "Container":
        states = status.get("state", {})
        state = states.get("terminated") or states.get("running") or states.get("waiting") or {}
        last = status.get("lastState", {}).get("terminated", {})
        return cls(
            started_at=None if state.get("startedAt") == _NEVER else moment(state.get("startedAt")),
            finished_at=moment(state.get("finishedAt")),
            exit_code=state.get("exitCode"),
            reason=state.get("reason", ""),
            message=state.get("message", ""),
            image_id=status.get("imageID", ""),
            restarts=status.get("restartCount", 0),
            last_message=last.get("message", ""),
            last_exit_code=last.get("exitCode"),
            last_reason=last.get("reason", ""),
            last_finished_at=moment(last.get("finishedAt")),
        )

    def remembering(self, earlier: "Container") -> "Container":
        """Adds how the start before ended. The kubelet forgets that once the latest has ended too."""
        if self.last_exit_code is not None:
            return self
        ended_and_restarted = earlier.exit_code is not None and self.restarts > earlier.restarts
        if ended_and_restarted:
            return replace(
                self,
                last_message=earlier.message,
                last_exit_code=earlier.exit_code,
                last_reason=earlier.reason,
                last_finished_at=earlier.finished_at,
            )
        return replace(
            self,
            last_message=earlier.last_message,
            last_exit_code=earlier.last_exit_code,
            last_reason=earlier.last_reason,
            last_finished_at=earlier.last_finished_at,
        )

    @property
    def is_running(self) -> bool:
        return self.started_at is not None and self.exit_code is None

    @property
    def report(self) -> Report | None:
        """The termination message of one of our own containers. Never ask this of `task`."""
        return _parsed(self.message) if self.exit_code is not None else None

    @property
    def earlier_report(self) -> Report | None:
        """That of the start before its latest."""
        return _parsed(self.last_message)

    @property
    def latest_report(self) -> Report | None:
        """A sidecar's report, also if it has been started again since."""
        if report := self.report:
            return report
        earlier = self.earlier_report
        if earlier and earlier.reason == Reason.START_FAILED:  # it crashed, which says nothing of the task
            return None
        return earlier


def _parsed(message: str) -> Report | None:
    try:
        return Report.model_validate_json(message) if message else None
    except ValidationError:
        return None


@dataclass(frozen=True, slots=True)
class Interruption:
    """Somebody other than the task set out to end the Pod."""

    at: datetime
    message: str


@dataclass(frozen=True, slots=True)
class Pod:
    name: str
    uid: str
    job_uid: str
    created_at: datetime
    version: int = field(default=0, compare=False)
    role: str = ""
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    node: str | None = None
    scheduled_at: datetime | None = None
    is_ready: bool = False
    lingers: bool = False  # all of ours has ended, and a container that a webhook added runs on
    unschedulable: str | None = None  # the scheduler's words
    demands: Json | None = None  # its spec, kept only while it is unschedulable
    containers: dict[str, Container] = field(default_factory=dict)
    allowance: str | None = None  # if its gateway can spend money
    lowered_limits: frozenset[str] = frozenset()  # looked for only once it has met a limit
    interruption: Interruption | None = None
    delete_by: datetime | None = None
    gone: bool = False  # deleted; remembered as last seen, since it takes its evidence along

    @classmethod
    def of(cls, body: Json) -> "Pod":
        metadata = body["metadata"]
        status = body.get("status", {})
        conditions = conditions_of(body)
        scheduling = conditions.get("PodScheduled", {})
        node = body["spec"].get("nodeName")
        unschedulable = not node and scheduling.get("reason") == "Unschedulable"
        containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
        pod = cls(
            name=metadata["name"],
            uid=metadata["uid"],
            job_uid=metadata["labels"].get(JOB_UID_LABEL, ""),
            created_at=datetime.fromisoformat(metadata["creationTimestamp"]),
            version=version_of(body),
            role=metadata["labels"].get(labels.ROLE, ""),
            phase=status.get("phase", "Pending"),
            reason=status.get("reason", ""),
            message=status.get("message", ""),
            node=node,
            scheduled_at=moment(scheduling.get("lastTransitionTime")) if node else None,
            is_ready=conditions.get("Ready", {}).get("status") == "True",
            unschedulable=scheduling.get("message", "") if unschedulable else None,
            demands=body["spec"] if unschedulable else None,
            containers={container["name"]: Container.of(container) for container in containers},
            allowance=metadata.get("annotations", {}).get(labels.ALLOWANCE),
            interruption=_interruption(metadata, conditions.get("DisruptionTarget", {})),
            delete_by=moment(metadata.get("deletionTimestamp")),
        )
        if pod.reason == "Evicted" or pod.main.reason == "OOMKilled":
            pod = replace(pod, lowered_limits=lowered_limits(body))
        has_added_container = len(body["spec"]["containers"]) > 1
        if has_added_container and not pod.ended and pod._has_done_its_work:
            return replace(pod, phase="Failed" if pod.main.exit_code else "Succeeded", lingers=True)
        if not pod.ended and pod._has_only_its_sandbox_left:
            return replace(pod, phase="Succeeded")
        return pod

    @property
    def _has_only_its_sandbox_left(self) -> bool:
        """Whether it has succeeded. The kubelet says so a second or two later, once it has cleared up."""
        all_have_ended = all(container.exit_code is not None for container in self.containers.values())
        return all_have_ended and self.main.exit_code == 0 and self._has_done_its_work

    @property
    def _has_done_its_work(self) -> bool:
        """Whether the main container has ended, and `collect` has reported since.

        While a webhook's container runs on, `collect` gets no SIGTERM. It ends by itself to show its report.
        """
        main_ended_at = self.main.finished_at
        if main_ended_at is None:
            return False
        if "collect" not in self.containers:
            return True
        collect = self.collector
        ends = [collect.finished_at, collect.last_finished_at]
        has_ended_since = any(end is not None and end >= main_ended_at for end in ends)
        return has_ended_since and collect.latest_report is not None

    def remembering(self, earlier: "Pod") -> "Pod":
        """Adds what only an earlier version of it shows."""
        services = {name: each.remembering(earlier.container(name)) for name, each in self.services.items()}
        # What has ended cannot be interrupted.
        interruption = earlier.interruption if earlier.ended else self.interruption
        return replace(self, containers=self.containers | services, interruption=interruption)

    def container(self, name: str) -> Container:
        return self.containers.get(name) or Container()

    @property
    def setup(self) -> dict[str, Container]:
        """By name, what runs before the task and out of its reach."""
        return {name: self.containers[name] for name in _SETUP if name in self.containers}

    @property
    def has_passed_setup(self) -> bool:
        """Whether the last of those has ended well."""
        in_order = list(self.setup.values())
        return bool(in_order) and in_order[-1].exit_code == 0

    @property
    def services(self) -> dict[str, Container]:
        """By name, the task's own, and those that fill their volumes. What they say is never a report."""
        return {name: each for name, each in self.containers.items() if name.startswith(CONTAINER_PREFIX)}

    @property
    def preflight(self) -> Container:
        return self.container("preflight")

    @property
    def main(self) -> Container:
        """The task's container, a build's last, or another helper Job's, which is named after its role."""
        names = [name for name in ("task", "push", "load") if name in self.containers]
        return self.container(names[0] if names else self.role)

    @property
    def collector(self) -> Container:
        """The sidecar whose report is the verdict."""
        return self.container("collect")

    def is_over(self, now: datetime) -> bool:
        is_overdue = self.delete_by is not None and now > self.delete_by + _OVERDUE
        return self.ended or self.gone or is_overdue

    @property
    def arrived_at(self) -> datetime:
        return self.scheduled_at or self.created_at

    @property
    def ended(self) -> bool:
        return self.phase in ("Succeeded", "Failed")


def _interruption(metadata: Json, disruption: Json) -> Interruption | None:
    if disruption.get("status") == "True":
        message = f"{disruption.get('reason', 'Disrupted')}: {disruption.get('message', '')}"
        return Interruption(datetime.fromisoformat(disruption["lastTransitionTime"]), message)
    if delete_by := moment(metadata.get("deletionTimestamp")):
        grace = timedelta(seconds=metadata.get("deletionGracePeriodSeconds", 0))
        return Interruption(delete_by - grace, "the Pod was deleted")
    return None
