"""A run's Jobs: solve and verify, which have one shape, and the probe of a held run."""

from collections.abc import Mapping

from proctor.api import labels
from proctor.api.base import Json
from proctor.api.catalog import Catalog, Task
from proctor.api.plan import ProbePlan
from proctor.api.reasons import Reason
from proctor.api.report import Stage
from proctor.controller import names, terms
from proctor.controller.manifests.placement import cpu_placement, placement
from proctor.controller.manifests.plans import plan_of
from proctor.controller.manifests.sizing import sizing
from proctor.controller.manifests.steps import job, step_container
from proctor.controller.manifests.task_pod import TaskPod
from proctor.controller.manifests.volumes import Volumes
from proctor.controller.observed.resources import Run
from proctor.controller.observed.tickets import Hold, Ticket
from proctor.controller.settings import Settings

_GRACE_SECONDS = 900  # what `collect` has for saving; the supervisor itself stops within seconds
_DEADLINE_MARGIN_SECONDS = 600  # the Pod's deadline is a backstop, and must never come before the task's
_JUDGE_FAULTS = (Reason.JUDGE_KEY_REJECTED, Reason.JUDGE_UNAVAILABLE)
_PROBE_RESOURCES = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}}
# Amazon's webhook gives the Pod's cloud identity to every container that is not named here.
_WITHOUT_IDENTITY = {"eks.amazonaws.com/skip-containers": "agent,preflight,gateway,task"}


def task_job(
    run: Run,
    catalog: Catalog,
    task: Task,
    ticket: Ticket,
    settings: Settings,
    gpu_products: Mapping[str, str],
) -> Json:
    spec, stage = run.spec, ticket.stage
    task = task.at(stage)
    plan = plan_of(run, catalog, task, ticket)
    agent_image = run.binding.agent_image if stage is Stage.SOLVE else None
    sizes = sizing(spec, task, stage, settings.gpu.resource_name, agent_runtime=agent_image is not None)
    start_seconds = spec.timeouts.start_seconds + task.side(stage).preflight_seconds
    work_seconds = plan.timeout_seconds + (plan.agent.overhead_seconds if plan.agent else 0)
    work_seconds += plan.grading.timeout_seconds if plan.grading else 0
    pod_spec = {
        **TaskPod(plan, sizes, run.binding.step_image, agent_image).spec(),
        **placement(run, task, ticket, settings, gpu_products),
        "terminationGracePeriodSeconds": _GRACE_SECONDS,
        "activeDeadlineSeconds": start_seconds + work_seconds + _DEADLINE_MARGIN_SECONDS,
    }
    zone = names.zone(stage, task.side(stage).offline)
    own_labels = {labels.ROLE: stage, labels.STAGE: zone, labels.TASK: names.label_value(task.id)}
    annotations = spec.pod.annotations | _WITHOUT_IDENTITY | {labels.TASK: task.id}
    name = names.job_name(run.owner, ticket)
    manifest = job(run.owner, name, spec.pod.labels | own_labels, plan.to_json(), pod_spec, annotations)
    manifest["metadata"]["annotations"] = {labels.TICKET: ticket.to_json(), labels.TASK: task.id}
    if spec.queue:
        # Suspended from the start: without Kueue, it would otherwise run outside any quota.
        manifest["spec"]["suspend"] = True
        manifest["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = spec.queue.name
        if spec.queue.priority_class:
            manifest["metadata"]["labels"]["kueue.x-k8s.io/priority-class"] = spec.queue.priority_class
    return manifest


def probe_job(run: Run, catalog: Catalog, hold: Hold, settings: Settings) -> Json:
    """It has the keys of the Job that failed, and is under the same network policy."""
    benchmark, volumes = run.binding.benchmark, Volumes()
    stage = Stage.VERIFY if hold.reason in _JUDGE_FAULTS else hold.stage  # a Shared solve Job also grades
    upstream = terms.upstream(run, catalog, stage)
    plan = ProbePlan(storage=benchmark.storage, folder=f"runs/{run.owner.uid}", upstream=upstream)
    mounts = [
        *volumes.storage(plan.storage, [plan.folder], read_only=False),
        *volumes.secrets("probe", plan.storage, upstream),
    ]
    pod_spec = cpu_placement(run, settings) | {
        "containers": [step_container("probe", run.binding.step_image, mounts, _PROBE_RESOURCES)],
        "volumes": volumes.declared(),
    }
    probe_labels = run.spec.pod.labels | {labels.ROLE: "probe", labels.STAGE: stage}
    name = names.probe_name(run.owner, hold)
    manifest = job(run.owner, name, probe_labels, plan.to_json(), pod_spec, run.spec.pod.annotations)
    manifest["metadata"]["annotations"] = {labels.TICKET: hold.to_json()}
    # Here a replaced Pod is no hidden try, and one that is left on a dead node would hold the run for ever.
    manifest["spec"] |= {"backoffLimit": 1000, "podReplacementPolicy": "TerminatingOrFailed"}
    return manifest
