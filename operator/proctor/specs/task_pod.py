"""The containers of a solve or verify Pod, and what each of them can see."""

import hashlib
from collections.abc import Mapping

from proctor import agents
from proctor.api import labels
from proctor.api.base import Json
from proctor.api.catalog import Task
from proctor.api.images import Finding
from proctor.api.plan import Plan
from proctor.api.report import MAX_REPORT_BYTES, POD_REPORT_BYTES, REPORT_BYTES_VARIABLE, Stage
from proctor.api.run import RunSpec
from proctor.api.service import Compose
from proctor.inside import paths
from proctor.inside.launch import STORE_WAIT_SECONDS
from proctor.specs.agent_container import AgentProgram
from proctor.specs.operator_settings import OperatorSettings
from proctor.specs.pod import LOCKED_DOWN, NO_GPU, PodBuilder
from proctor.specs.preflight import needs_preflight
from proctor.specs.rights import BUBBLEWRAP_RIGHTS, USER_NAMESPACE, container_rights, sysctls
from proctor.specs.run_network import PodNetwork
from proctor.specs.services import Services
from proctor.specs.sizing import sizing
from proctor.specs.task_variables import task_variables
from proctor.storage.layout import Area

_SIDECAR = {"restartPolicy": "Always"}
# SIGTERM is sent once, and a PID 1 that has only just started has no handler yet and never hears it.
_SETTLE = {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}
_AGENTS_SHELL = {"name": paths.PROMPT_VARIABLE, "value": f"exec {paths.SHELL}"}
_SPARE_CONTAINERS = 2  # that a webhook may add
_GRACE_SECONDS = 900  # what `collect` has for saving in a Pod that is deleted
_SERVICE_GRACE_SECONDS = 20  # a service that ignores SIGTERM holds every finished Pod for this long
_DEADLINE_MARGIN_SECONDS = 600  # the Pod's deadline is a backstop, and must never come before the task's


def task_pod(
    spec: RunSpec,
    task: Task,
    plan: Plan,
    network: PodNetwork,
    settings: OperatorSettings,
    images: Mapping[str, Finding],
) -> Json:
    start_seconds = spec.timeouts.start_seconds + task.side(plan.stage).preflight_seconds
    overhead = {Stage.SOLVE: agents.adapter(spec.agent).overhead_seconds, Stage.VERIFY: 0}
    work_seconds = sum(phase.timeout_seconds + overhead[phase.stage] for phase in plan.phases)
    pod = _Containers(spec, task, plan, network, settings, images).spec()
    if task.needs_bubblewrap:
        pod |= USER_NAMESPACE
    compose = task.side(plan.stage).compose or Compose()
    return pod | {
        # As Docker's: short, and silent about the run.
        "hostname": compose.host_name or hashlib.sha256(plan.folder.encode()).hexdigest()[:12],
        "securityContext": pod["securityContext"] | sysctls(plan),
        "terminationGracePeriodSeconds": _SERVICE_GRACE_SECONDS if compose.services else _GRACE_SECONDS,
        "activeDeadlineSeconds": start_seconds + work_seconds + _DEADLINE_MARGIN_SECONDS + STORE_WAIT_SECONDS,
    }


class _Containers:
    def __init__(
        self,
        spec: RunSpec,
        task: Task,
        plan: Plan,
        network: PodNetwork,
        settings: OperatorSettings,
        images: Mapping[str, Finding],
    ) -> None:
        self._plan = plan
        self._has_preflight = needs_preflight(plan, images)
        self._pod = PodBuilder(settings.step_image, settings.trust | network.step_variables)
        self._variables = task_variables(plan, settings)
        self._agent = AgentProgram(plan, settings, self._pod)
        self._services = Services(plan, self._pod, self._variables, images)
        self._sizing = sizing(spec, task, plan, settings.gpu.resource_name, self._agent)

    def spec(self) -> Json:
        stage, collect = self._stage(), self._collect()
        steps = [stage, self._agent.container(self._sizing.init), self._gateway(), self._preflight()]
        steps += [*self._services.containers(self._sizing.init), collect]
        init = list(filter(None, steps))
        containers = len(init) + 1 + _SPARE_CONTAINERS
        share = POD_REPORT_BYTES // containers
        if share < MAX_REPORT_BYTES:
            for step in (stage, collect):
                step["env"].append({"name": REPORT_BYTES_VARIABLE, "value": str(share)})
        return self._pod.spec(self._task(), init)

    def _stage(self) -> Json:
        plan, pod = self._plan, self._pod
        folders: list[str] = [Area.INPUTS, *plan.interrupted, *filter(None, [plan.ready_made])]
        if plan.grades or (plan.agent and agents.adapter(plan.agent).is_visitor):
            folders.append(Area.VERIFIERS)
        if plan.submission:
            folders += [plan.submission.folder, *plan.lost_tries.values()]
        if plan.agent and agents.adapter(plan.agent).reads_solution:
            folders.append(Area.SOLUTIONS)
        mounts = [
            pod.scratch("tools", paths.TOOLS),
            pod.scratch("private", paths.PRIVATE),
            pod.scratch("tmp", "/tmp"),
            *self._work(read_only=False),
            pod.scratch("signals", paths.SIGNALS),
            pod.scratch("etc", paths.ETC),
            *self._services.stage_mounts(),
            *self._agent.stage_mounts(),
            *pod.storage(plan.storage, folders, read_only=True),
            *pod.secrets("stage", plan.storage, plan.password_from, plan.agent, plan.template_values),
        ]
        return self._pod.step("stage", mounts, self._sizing.init)

    def _preflight(self) -> Json | None:
        if not self._has_preflight:
            return None
        mounts = [self._pod.scratch("preflight", paths.PREFLIGHT)]
        if self._plan.stage is Stage.SOLVE:  # nothing that an agent wrote can make a preflight fail
            mounts.append(self._pod.scratch("submission", paths.SUBMISSION))
        return self._in_task_image("preflight", "preflight", mounts, container_rights(self._plan))

    def _collect(self) -> Json:
        plan, pod = self._plan, self._pod
        mounts = [
            pod.scratch("tools", paths.TOOLS),
            pod.scratch("private", paths.PRIVATE),
            pod.scratch("tmp", "/tmp"),
            *self._work(read_only=True),
            *([pod.scratch("transcripts", paths.TRANSCRIPTS, read_only=True)] if plan.upstreams else []),
            *([pod.scratch("egress", paths.EGRESS_STATE, read_only=True)] if plan.forwards else []),
            *self._sidecar_state(),
            pod.scratch("signals", paths.SIGNALS, read_only=True),
            *pod.storage(plan.storage, [plan.folder], read_only=False),
            *pod.secrets("collect", plan.storage, plan.agent, plan.template_values),
        ]
        return self._pod.step("collect", mounts, self._sizing.collect) | _SIDECAR

    def _gateway(self) -> Json | None:
        """The sidecar that parses what an agent sends, and so has neither the tests nor the storage."""
        plan, pod = self._plan, self._pod
        if not plan.has_gateway:
            return None
        mounts = [pod.scratch("gateway", paths.GATEWAY_STATE)]
        if plan.upstreams:
            mounts += [
                pod.scratch("transcripts", paths.TRANSCRIPTS),
                *pod.secrets("gateway", *plan.upstreams),
            ]
        if plan.costs_money:
            mounts.append(pod.annotation("allowance", labels.ALLOWANCE, paths.ALLOWANCE))
        if plan.forwards:
            mounts += [
                pod.scratch("egress", paths.EGRESS_STATE),
                pod.scratch("etc", paths.ETC, read_only=True),
            ]
        return pod.step("gateway", mounts, self._sizing.gateway, LOCKED_DOWN) | _SIDECAR

    def _task(self) -> Json:
        pod = self._pod
        mounts = [
            *(pod.scratch("logs", paths.LOGS / name, name) for name in paths.LOG_FOLDERS),
            pod.scratch("submission", self._plan.task.submission_path),
            *self._sidecar_state(),
            pod.scratch("signals", paths.SIGNALS),
            *self._services.task_mounts(),
        ]
        rights = container_rights(self._plan) | {"runAsUser": 0}
        container = self._in_task_image("task", "supervisor", mounts, rights)
        container["env"].append(_AGENTS_SHELL)
        return container | _SETTLE

    def _in_task_image(self, name: str, program: str, mounts: list[Json], security: Json) -> Json:
        task, pod = self._plan.task, self._pod
        mounts = [pod.scratch("tools", paths.TOOLS, read_only=True), *mounts, *self._agent.task_mounts()]
        if files_path := task.side(self._plan.stage).files_path:
            mounts.append(pod.scratch("files", files_path))
        if task.resources.gpus:
            mounts.append(pod.in_memory("shm", "/dev/shm"))
        return {
            "name": name,
            "image": task.image,
            # Also for :latest. A task's two Jobs should see one image, and some images are in no registry.
            "imagePullPolicy": "IfNotPresent",
            "command": [*paths.PYTHON, "-m", f"proctor.inside.{program}"],
            "env": [*([] if task.resources.gpus else [NO_GPU]), *self._variables],
            "volumeMounts": list({mount["mountPath"]: mount for mount in mounts}.values()),  # the later wins
            "resources": self._sizing.task,
            "securityContext": security | (BUBBLEWRAP_RIGHTS if task.needs_bubblewrap else {}),
        }

    def _work(self, *, read_only: bool) -> list[Json]:
        places = {"logs": paths.LOGS, "submission": paths.SUBMISSION, "files": paths.FILES}
        return [self._pod.scratch(name, path, read_only=read_only) for name, path in places.items()]

    def _sidecar_state(self) -> list[Json]:
        places = {"preflight": paths.PREFLIGHT} if self._has_preflight else {}
        places |= {"gateway": paths.GATEWAY_STATE} if self._plan.has_gateway else {}
        return [self._pod.scratch(name, path, read_only=True) for name, path in places.items()]
