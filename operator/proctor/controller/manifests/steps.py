"""What every Job and every one of Proctor's own containers has in common."""

from proctor.api import labels
from proctor.api.base import Json
from proctor.api.plan import JOB_UID_VARIABLE, PLAN_VARIABLE
from proctor.controller.manifests.objects import child_metadata
from proctor.controller.observed.metadata import Owner
from proctor.controller.observed.pods import JOB_UID_LABEL

# A CUDA image that asks for no GPU may otherwise see every GPU of its node.
NO_GPU = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "none"}
LOCKED_DOWN: Json = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}
# The least that reads and writes files of any owner and mode, and that Pod Security `baseline` allows.
FILE_ACCESS = LOCKED_DOWN | {"runAsUser": 0, "capabilities": {"drop": ["ALL"], "add": ["DAC_OVERRIDE"]}}

_STAY_PUT = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}


def step_container(
    name: str, image: str, mounts: list[Json], resources: Json, security: Json = FILE_ACCESS
) -> Json:
    return {
        "name": name,
        "image": image,
        "command": ["python", "-m", "proctor.steps", name],
        # Through the downward API, since Kubernetes expands $(NAME) and $$ in a literal value.
        "env": [
            _from_field(PLAN_VARIABLE, f"metadata.annotations['{labels.PLAN}']"),
            _from_field(JOB_UID_VARIABLE, f"metadata.labels['{JOB_UID_LABEL}']"),
            NO_GPU,
        ],
        "volumeMounts": mounts,
        "resources": resources,
        "securityContext": security,
    }


def job(
    owner: Owner,
    name: str,
    job_labels: dict[str, str],
    plan: str,
    pod_spec: Json,
    pod_annotations: dict[str, str],
) -> Json:
    metadata = child_metadata(owner, name, job_labels)
    pod_defaults = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
    }
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": metadata,
        "spec": {
            "backoffLimit": 0,  # a retry is a new Job, and is on record
            "podReplacementPolicy": "Failed",  # a Pod that is being deleted may still finish its work
            "template": {
                "metadata": {
                    "labels": dict(metadata["labels"]),
                    "annotations": _STAY_PUT | pod_annotations | {labels.PLAN: plan},
                },
                "spec": pod_defaults | pod_spec,
            },
        },
    }


def _from_field(name: str, path: str) -> Json:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}
