"""The containers of a solve or verify Pod, and what each of them can see."""

from proctor.api.base import Json
from proctor.api.plan import Plan
from proctor.api.report import Stage
from proctor.controller.manifests.sizing import Sizing
from proctor.controller.manifests.steps import LOCKED_DOWN, NO_GPU, step_container
from proctor.controller.manifests.volumes import Volumes
from proctor.inside import paths
from proctor.storage.layout import Area

_SIDECAR = {"restartPolicy": "Always"}
# SIGTERM is sent once, and a PID 1 that has only just started has no handler yet and never hears it.
_SETTLE = {"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}
_TASK_SECURITY = {"capabilities": {"drop": ["NET_RAW", "MKNOD"]}}


class TaskPod:
    def __init__(self, plan: Plan, sizing: Sizing, step_image: str, agent_image: str | None) -> None:
        self._plan = plan
        self._sizing = sizing
        self._step_image = step_image
        self._agent_image = agent_image
        self._volumes = Volumes()

    def spec(self) -> Json:
        # Sidecars stop in reverse order, so the gateway has closed its ledger before `collect` reads it.
        steps = [self._stage(), self._agent(), self._preflight(), self._collect(), self._gateway()]
        return {
            "initContainers": [step for step in steps if step],
            "containers": [self._task()],
            "volumes": self._volumes.declared(),
        }

    def _stage(self) -> Json:
        plan, volumes = self._plan, self._volumes
        folders: list[str] = [Area.INPUTS, *plan.interrupted]
        if plan.submission:
            folders += [Area.VERIFIERS, plan.submission.folder]
        if plan.grading:
            folders.append(Area.VERIFIERS)
        if plan.agent and plan.agent.baseline == "Oracle":
            folders.append(Area.SOLUTIONS)
        mounts = [
            volumes.scratch("tools", paths.TOOLS),
            volumes.scratch("private", paths.PRIVATE),
            volumes.scratch("tmp", "/tmp"),
            *self._work(read_only=False),
            *self._signals(read_only=False),
            *volumes.storage(plan.storage, folders, read_only=True),
            *volumes.secrets(
                "stage", plan.storage, (plan.grading or plan).password_from, plan.template_values
            ),
        ]
        return step_container("stage", self._step_image, mounts, self._sizing.init)

    def _agent(self) -> Json | None:
        if not self._agent_image:
            return None
        return {
            "name": "agent",
            "image": self._agent_image,
            "command": ["cp", "-R", "/opt/agent/.", f"{paths.AGENT_RUNTIME}/"],
            "env": [NO_GPU],
            "volumeMounts": [self._volumes.scratch("agent", paths.AGENT_RUNTIME)],
            "resources": self._sizing.init,
            "securityContext": LOCKED_DOWN,
        }

    def _preflight(self) -> Json:
        mounts = [self._volumes.scratch("preflight", paths.PREFLIGHT)]
        if self._plan.stage is Stage.SOLVE:  # nothing that an agent wrote can make a preflight fail
            mounts.append(self._volumes.scratch("submission", paths.SUBMISSION))
        return self._in_task_image("preflight", "preflight", mounts, _TASK_SECURITY)

    def _collect(self) -> Json:
        plan, volumes = self._plan, self._volumes
        mounts = [
            volumes.scratch("tools", paths.TOOLS),
            volumes.scratch("private", paths.PRIVATE),
            volumes.scratch("tmp", "/tmp"),
            *self._work(read_only=True),
            *self._sidecar_state(),
            *self._signals(read_only=True),
            *volumes.storage(plan.storage, [plan.folder], read_only=False),
            *volumes.secrets("collect", plan.storage),
        ]
        return step_container("collect", self._step_image, mounts, self._sizing.collect) | _SIDECAR

    def _gateway(self) -> Json | None:
        if not (upstreams := self._plan.upstreams):
            return None
        mounts = [
            self._volumes.scratch("gateway", paths.GATEWAY_STATE),
            *self._signals(read_only=True),
            *self._volumes.secrets("gateway", *upstreams),
        ]
        return (
            step_container("gateway", self._step_image, mounts, self._sizing.gateway, LOCKED_DOWN) | _SIDECAR
        )

    def _task(self) -> Json:
        volumes = self._volumes
        mounts = [
            volumes.scratch("logs", paths.LOGS),
            volumes.scratch("submission", self._plan.task.submission_path),
            *self._sidecar_state(),
            *self._signals(read_only=False),
        ]
        return self._in_task_image("task", "supervisor", mounts, _TASK_SECURITY | {"runAsUser": 0}) | _SETTLE

    def _in_task_image(self, name: str, program: str, mounts: list[Json], security: Json) -> Json:
        task, volumes = self._plan.task, self._volumes
        mounts = [volumes.scratch("tools", paths.TOOLS, read_only=True), *mounts]
        if self._agent_image:
            mounts.append(volumes.scratch("agent", paths.AGENT_RUNTIME, read_only=True))
        if files_path := task.side(self._plan.stage).files_path:
            mounts.append(volumes.scratch("files", files_path))
        if task.resources.gpus:
            mounts.append(volumes.shared_memory())
        return {
            "name": name,
            "image": task.image,
            # Also for :latest. A task's two Jobs should see one image, and some images are in no registry.
            "imagePullPolicy": "IfNotPresent",
            "command": [*paths.PYTHON, "-m", f"proctor.inside.{program}"],
            "env": [] if task.resources.gpus else [NO_GPU],
            "volumeMounts": mounts,
            "resources": self._sizing.task,
            "securityContext": security,
        }

    def _work(self, *, read_only: bool) -> list[Json]:
        places = {"logs": paths.LOGS, "submission": paths.SUBMISSION, "files": paths.FILES}
        return [self._volumes.scratch(name, path, read_only=read_only) for name, path in places.items()]

    def _signals(self, *, read_only: bool) -> list[Json]:
        return (
            [self._volumes.scratch("signals", paths.SIGNALS, read_only=read_only)]
            if self._plan.grading
            else []
        )

    def _sidecar_state(self) -> list[Json]:
        places = {"preflight": paths.PREFLIGHT} | (
            {"gateway": paths.GATEWAY_STATE} if self._plan.upstreams else {}
        )
        return [self._volumes.scratch(name, path, read_only=True) for name, path in places.items()]
