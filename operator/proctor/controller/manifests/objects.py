"""What all created objects share, and those too small for a file of their own."""

from datetime import datetime

from proctor.api import labels
from proctor.api.base import API_VERSION, Json
from proctor.api.result import ResultSpec
from proctor.controller.names import label_value, result_name
from proctor.controller.observed.metadata import Owner
from proctor.controller.observed.tickets import AttemptKey


def reference(owner: Owner) -> Json:
    return {"apiVersion": API_VERSION, "kind": owner.kind, "name": owner.name, "uid": owner.uid}


def owner_labels(owner: Owner) -> dict[str, str]:
    name_label = labels.RUN if owner.kind == "EvaluationRun" else labels.BENCHMARK
    return {labels.MANAGED_BY: labels.MANAGER, name_label: owner.name, labels.OWNER_UID: owner.uid}


def child_metadata(owner: Owner, name: str, more_labels: dict[str, str]) -> Json:
    """The owner reference does all the cleaning up, so Proctor needs no finalizer."""
    return {
        "name": name,
        "namespace": owner.namespace,
        "labels": more_labels | owner_labels(owner),
        "ownerReferences": [reference(owner) | {"controller": True}],
    }


def task_result(run: Owner, result: ResultSpec) -> Json:
    name = result_name(run, AttemptKey(result.task, result.attempt))
    return {
        "apiVersion": API_VERSION,
        "kind": "TaskResult",
        "metadata": child_metadata(run, name, {labels.TASK: label_value(result.task)}),
        "spec": result.to_dict(),
    }


def event(owner: Owner, reason: str, message: str, warning: bool, now: datetime) -> Json:
    moment = now.strftime("%Y-%m-%dT%H:%M:%SZ")
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": f"{owner.name}-", "namespace": owner.namespace},
        "involvedObject": reference(owner) | {"namespace": owner.namespace},
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message,
        "source": {"component": labels.MANAGER},
        "firstTimestamp": moment,
        "lastTimestamp": moment,
        "count": 1,
    }
