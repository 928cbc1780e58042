"""Checks a value against the schema that the CRDs have, as the API server would at creation."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from proctor.api.base import OFFLINE_CHECKS, Json

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "text"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
    "array": ((list,), "a list"),
    "object": ((dict,), "a mapping"),
    "int-or-string": ((int, str), "a whole number or text"),
}
_SIZES: dict[type, tuple[str, str]] = {
    str: ("Length", "characters"),
    list: ("Items", "items"),
    dict: ("Properties", "entries"),
}


class Fault(NamedTuple):
    field: str
    message: str

    def __str__(self) -> str:
        return ": ".join(filter(None, self))


def faults(value: Any, schema: Json, field: str) -> list[Fault]:
    kind = "int-or-string" if "x-kubernetes-int-or-string" in schema else schema.get("type")
    if not kind:
        return []
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        value = int(value)
    types, wanted = _TYPES[kind]
    if type(value) not in types:
        quote = "; put it in quotes" if str in types and isinstance(value, int | float) else ""
        return [Fault(field, f"must be {wanted}, not {_shown(value)}{quote}")]
    found = [*(Fault(field, message) for message in _breaches(value, schema)), *_within(value, schema, field)]
    return found or [
        Fault(field, rule["message"].replace("__", ""))
        for rule in schema.get("x-kubernetes-validations", ())
        if rule["rule"] in OFFLINE_CHECKS and not OFFLINE_CHECKS[rule["rule"]](_without_nulls(value))
    ]


def nearest(word: str, choices: Iterable[str]) -> str | None:
    folded = {_fold(choice): choice for choice in choices}
    close = difflib.get_close_matches(_fold(word[:100]), folded, n=1)
    begun = [name for name in folded if len(word) > 2 and name.startswith(_fold(word))]
    return next((folded[name] for name in (*close, *begun)), None)


def suggestion(word: str, choices: list[str]) -> str:
    guess = nearest(word, choices)
    return f"did you mean {guess}?" if guess else f"use one of {', '.join(choices)}"


def _breaches(value: Any, schema: Json) -> Iterator[str]:
    if "enum" in schema and value not in schema["enum"]:
        yield f"{_shown(value)} is not a possible value; {suggestion(str(value), schema['enum'])}"
    if type(value) in _SIZES:
        bound, unit = _SIZES[type(value)]
        if len(value) < schema.get(f"min{bound}", 0):
            yield "must not be empty"
        elif len(value) > schema.get(f"max{bound}", len(value)):
            yield f"has {len(value):,} {unit}, and may have {schema[f'max{bound}']:,}"
        elif isinstance(value, str) and not _matches(value, schema.get("pattern", "")):
            meaning = schema.get("description", "")
            yield f"{_shown(value)} does not match {schema['pattern']}. {meaning}".strip()
    elif value < schema.get("minimum", value):
        yield f"must be at least {schema['minimum']}"
    elif value > schema.get("maximum", value):
        yield f"must be at most {schema['maximum']}"


def _matches(value: str, pattern: str) -> bool:
    # Python's $ would let a final line break pass.
    return bool(re.search(re.sub(r"\$$", r"\\Z", pattern), value, re.ASCII))


def _within(value: Any, schema: Json, field: str) -> Iterator[Fault]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from faults(item, schema["items"], f"{field}[{index}]")
    elif isinstance(value, dict) and "properties" in schema:
        yield from _fields(value, schema, field)
    elif isinstance(value, dict):
        for name, item in _without_nulls(value).items():
            yield from faults(item, schema.get("additionalProperties", {}), f"{field}.{name}")


def _fields(value: Json, schema: Json, field: str) -> Iterator[Fault]:
    known, meant = schema["properties"], set()
    for name, item in value.items():
        path = f"{field}.{name}".lstrip(".")
        if name not in known:
            meant.add(nearest(str(name), known))
            yield Fault(path, f"unknown field; {_placement(str(name), known, field)}")
        elif item is not None:
            yield from faults(item, known[name], path)
    for name in schema.get("required", ()):
        if value.get(name) is None and name not in meant:
            yield Fault(
                f"{field}.{name}".lstrip("."), f"is required. {known[name].get('description', '')}".strip()
            )


def _placement(name: str, known: Json, field: str) -> str:
    """A field that is right one level down has, as a rule, only lost its indentation."""
    homes = [parent for parent, part in known.items() if name in part.get("properties", ())]
    if homes and _fold(name) not in map(_fold, known):
        return "did you mean " + " or ".join(f"{field}.{home}.{name}".lstrip(".") for home in homes) + "?"
    return suggestion(name, list(known))


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: item for name, item in value.items() if item is not None}


def _fold(word: str) -> str:
    return re.sub(r"[-_]", "", word).casefold()


def _shown(value: Any) -> str:
    kinds: dict[type, str] = {dict: "a mapping", list: "a list", type(None): "empty"}
    return kinds.get(type(value)) or f"{value!r:.60}"
