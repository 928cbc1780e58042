"""Checks a manifest as the API server would at creation."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any

from pydantic import Field, ValidationError
from pydantic_core import ErrorDetails

from proctor.api.base import API_VERSION, OFFLINE_CHECKS, Json, Model
from proctor.api.benchmark import BenchmarkSpec
from proctor.api.run import RunSpec
from proctor.api.structural import structural_schema
from proctor.wording import fold, nearest

Location = tuple[str | int, ...]  # the keys and indexes that lead to a value
_NAME = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
_Name = Annotated[
    str,
    Field(max_length=63, pattern=_NAME, description="A name has lower-case letters, digits, '-' and '.'."),
]
_SET_BY_OTHERS = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"),
    *("deletionGracePeriodSeconds", "ownerReferences", "finalizers", "managedFields", "selfLink"),
)
_TYPES = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}


class ManifestMetadata(Model):
    name: _Name | None = None
    generate_name: Annotated[str, Field(max_length=63)] | None = None
    namespace: _Name | None = None
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Manifest(Model):
    api_version: Annotated[str, Field(json_schema_extra={"enum": [API_VERSION]})]
    kind: str
    metadata: ManifestMetadata
    status: Any = None


class BenchmarkManifest(Manifest):
    spec: BenchmarkSpec


class RunManifest(Manifest):
    spec: RunSpec


MANIFESTS: dict[str, type[Manifest]] = {"Benchmark": BenchmarkManifest, "EvaluationRun": RunManifest}


def is_ours(document: Any) -> bool:
    """Also when it only tries to be: a misspelt group or kind must not pass as somebody else's."""
    if not (isinstance(document, dict) and document.get("apiVersion") and document.get("kind")):
        return True
    return "proctor" in str(document["apiVersion"]).lower() or str(document["kind"]) in MANIFESTS


def mistakes_in(document: Any) -> list[str]:
    """Each with its field. One mistake is named once, whatever else follows from it."""
    if not isinstance(document, dict):
        return ["is not a Kubernetes object, which has apiVersion, kind, metadata and spec"]
    if (kind := str(document.get("kind"))) not in MANIFESTS:
        fault = f"{kind} is not a kind that you apply" if "kind" in document else "is required"
        return [f"kind: {fault}; {_suggestion(kind, list(MANIFESTS))}"]
    document = as_applied(document)
    parts = {location: (value, schema) for location, value, schema in _parts(document, _schema(kind))}
    found: dict[Location, str] = {}
    try:
        MANIFESTS[kind].model_validate_json(json.dumps(document), strict=True, extra="forbid", by_name=False)
    except ValidationError as error:
        # A union's error comes once for each of its types, and that of the value's own type says most.
        for details in sorted(error.errors(), key=lambda details: details["type"] in _TYPES):
            location = details["loc"]
            while location not in parts and details["type"] != "missing":
                location = location[:-1]
            if message := _explain(details, location, parts):
                found.setdefault(location, message)
    for location, (value, schema) in reversed(parts.items()):  # a value's parts come before it
        if not any(wrong[: len(location)] == location for wrong in found) and (
            rule := _broken_rule(value, schema)
        ):
            found[location] = rule
    if isinstance(metadata := document.get("metadata"), dict) and not (
        metadata.get("name") or metadata.get("generateName")
    ):
        found.setdefault(("metadata", "name"), "is required")
    return [f"{_dotted(location)}: {message}".removeprefix(": ") for location, message in found.items()]


def as_applied(document: Json) -> Json:
    """A copy as the API server keeps it: plain JSON, in which 2.0 is 2 and an empty field is absent."""

    def whole_if_possible(digits: str) -> float:
        return int(value) if (value := float(digits)).is_integer() and abs(value) < 2**63 else value

    text = json.dumps(document, default=str, skipkeys=True, ensure_ascii=False).encode(errors="replace")
    copy: Json = json.loads(text, parse_float=whole_if_possible)
    for location, value, schema in _parts(copy, _schema(copy["kind"])):
        for name in list(value) if isinstance(value, dict) else ():
            empty = value[name] is None and name in schema.get("properties", value)  # a misspelt one stays
            if empty or (location == ("metadata",) and name in _SET_BY_OTHERS):
                del value[name]
    return copy


@cache
def _schema(kind: str) -> Json:
    """The CRD's. It has the rules that pydantic does not apply, and the names to suggest."""
    return structural_schema(MANIFESTS[kind], defaults=False)


def _parts(value: Any, schema: Json, location: Location = ()) -> Iterator[tuple[Location, Any, Json]]:
    """A value and those within it, each with its schema, which is empty for an unknown field."""
    yield location, value, schema
    if isinstance(value, list) and "items" in schema:
        for index, item in enumerate(value):
            yield from _parts(item, schema["items"], (*location, index))
    elif isinstance(value, dict) and schema:
        for name, item in value.items():
            inner = schema.get("properties", {}).get(name) or schema.get("additionalProperties", {})
            yield from _parts(item, inner, (*location, name))


def _explain(error: ErrorDetails, location: Location, parts: dict[Location, tuple[Any, Json]]) -> str | None:
    value, limits = error["input"], error.get("ctx", {})
    siblings, parent = parts[location[:-1]]
    known, schema = parent.get("properties", {}), parts.get(location, (None, {}))[1]
    match error["type"]:
        case "extra_forbidden":
            return f"unknown field; {_field_meant(location, known)}"
        case "missing":
            misspelt = any(nearest(name, known) == location[-1] for name in siblings.keys() - known.keys())
            return None if misspelt else f"is required. {known[location[-1]].get('description', '')}".strip()
        case "enum" | "literal_error":
            return _broken_rule(value, schema)
        case "too_short" | "string_too_short":
            return "must not be empty"
        case "too_long" | "string_too_long":
            unit = "characters" if isinstance(value, str) else "items"
            return f"has {len(value):,} {unit}, and may have {limits['max_length']:,}"
        case "greater_than_equal":
            return f"must be at least {limits['ge']}"
        case "less_than_equal":
            return f"must be at most {limits['le']}"
        case "string_pattern_mismatch":
            return (
                f"{_shown(value)} does not match {limits['pattern']}. {schema.get('description', '')}".strip()
            )
        case wrong_type if wrong_type in _TYPES:
            quote = "; put it in quotes" * (wrong_type == "string_type" and isinstance(value, int | float))
            return f"must be {_TYPES[wrong_type]}, not {_shown(value)}{quote}"
    return error["msg"]


def _broken_rule(value: Any, schema: Json) -> str | None:
    if "enum" in schema and value not in schema["enum"]:
        return f"{_shown(value)} is not a possible value; {_suggestion(str(value), schema['enum'])}"
    for rule in schema.get("x-kubernetes-validations", ()):
        if rule["rule"] in OFFLINE_CHECKS and not OFFLINE_CHECKS[rule["rule"]](value):
            return str(rule["message"]).replace("__", "")
    return None


def _field_meant(location: Location, known: Json) -> str:
    """A field that is right one level down has, as a rule, only lost its indentation."""
    name = str(location[-1])
    homes = [parent for parent, part in known.items() if name in part.get("properties", ())]
    if homes and fold(name) not in map(fold, known):
        return f"did you mean {' or '.join(_dotted((*location[:-1], home, name)) for home in homes)}?"
    return _suggestion(name, list(known))


def _suggestion(word: str, choices: list[str]) -> str:
    guess = nearest(word, choices)
    return f"did you mean {guess}?" if guess else f"use one of {', '.join(choices)}"


def _shown(value: Any) -> str:
    kinds: dict[type, str] = {dict: "a mapping", list: "a list", type(None): "empty"}
    return kinds.get(type(value)) or f"{value!r:.60}"


def _dotted(location: Location) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in location).removeprefix(".")
