"""Checks Proctor's own resources among a file's objects."""

from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError

from proctor.api.base import API_VERSION, Json, bad_field
from proctor.api.benchmark import BenchmarkSpec
from proctor.api.run import RunSpec
from proctor.api.structural import structural_schema
from proctor.cli.manifests.schema import Fault, faults, suggestion

SPECS: dict[str, type[BaseModel]] = {"Benchmark": BenchmarkSpec, "EvaluationRun": RunSpec}

_TEXT: Json = {"type": "string"}
_TEXTS: Json = {"type": "object", "additionalProperties": _TEXT}
_NAME = _TEXT | {
    "maxLength": 63,
    "pattern": r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$",
    "description": "A name has lower-case letters, digits, '-' and '.'.",
}
_SET_BY_OTHERS = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"),
    *("deletionGracePeriodSeconds", "ownerReferences", "finalizers", "managedFields", "selfLink"),
)
_METADATA = {
    "type": "object",
    "properties": {"name": _NAME, "generateName": _TEXT | {"maxLength": 63}, "namespace": _NAME}
    | {"labels": _TEXTS, "annotations": _TEXTS}
    | {name: {} for name in _SET_BY_OTHERS},
}


def is_ours(document: Any) -> bool:
    """Also when it only tries to be: a misspelt group or kind must not pass as somebody else's."""
    if not (isinstance(document, dict) and document.get("apiVersion") and document.get("kind")):
        return True
    return "proctor" in str(document["apiVersion"]).lower() or str(document["kind"]) in SPECS


def check(document: Any) -> list[Fault]:
    if not isinstance(document, dict):
        return [Fault("", "is not a Kubernetes object, which has apiVersion, kind, metadata and spec")]
    if (kind := str(document.get("kind"))) not in SPECS:
        fault = f"{kind} is not a kind that you apply" if "kind" in document else "is required"
        return [Fault("kind", f"{fault}; {suggestion(kind, list(SPECS))}")]
    found, metadata = faults(document, _schema(kind), ""), document.get("metadata")
    if isinstance(metadata, dict) and not (metadata.get("name") or metadata.get("generateName")):
        found.append(Fault("metadata.name", "is required"))
    try:
        if not found:
            SPECS[kind].model_validate(as_applied(document["spec"]))
    except ValidationError as error:  # the API server would take it, and the operator refuse it
        found.append(Fault("", bad_field(error)))
    return found


def as_applied(value: object) -> object:
    """The API server drops a field that is left empty."""
    if isinstance(value, dict):
        return {name: as_applied(item) for name, item in value.items() if item is not None}
    return [as_applied(item) for item in value] if isinstance(value, list) else value


def label(document: Any) -> str:
    if not (isinstance(document, dict) and isinstance(metadata := document.get("metadata"), dict)):
        return "an object"
    return (
        f"{document.get('kind', 'object')} {metadata.get('name') or metadata.get('generateName', '')}".strip()
    )


@cache
def _schema(kind: str) -> Json:
    properties = {"apiVersion": _TEXT | {"enum": [API_VERSION]}, "kind": _TEXT, "metadata": _METADATA}
    properties |= {"spec": structural_schema(SPECS[kind], defaults=False), "status": {}}
    return {"type": "object", "required": ["apiVersion", "metadata", "spec"], "properties": properties}
