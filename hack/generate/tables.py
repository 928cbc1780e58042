"""A Markdown table of the fields of a JSON schema."""

import json
from collections.abc import Iterable

from proctor.api.base import Json


def field_table(fields: Iterable[tuple[str, Json]]) -> list[str]:
    rows = ["| Field | Type | Default | Meaning |", "|---|---|---|---|"]
    for path, schema in fields:
        default = f"`{json.dumps(schema['default'])}`" if schema.get("default", {}) != {} else ""
        default = "required" if schema.get("required") is True else default
        rows.append(f"| `{path}` | {_type(schema)} | {default} | {schema['description']} |")
    return rows


def _type(schema: Json) -> str:
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    return str(schema.get("type", "quantity" if "x-kubernetes-int-or-string" in schema else "any"))
