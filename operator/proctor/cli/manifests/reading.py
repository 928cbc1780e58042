"""The objects in a YAML or JSON file."""

import sys
from pathlib import Path
from typing import Any

import yaml

from proctor.errors import UserError

MAX_BYTES = 3 << 20  # the API server takes no larger request
_MAX_VALUES = 1_000_000  # aliases can make a small file endless


class _Loader(yaml.SafeLoader):
    """As kubectl reads YAML: a date is text, and a repeated key is a mistake."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is set twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_objects(file: Path) -> list[Any]:
    """`-` is standard input. A List gives its items."""
    with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
        content = stream.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise _refuse(f"{file} is larger than 3 MiB, which no manifest can be")
    try:
        documents = [document for document in yaml.load_all(content, _Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise _refuse(f"{file}{line}: {error.problem}") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise _refuse(f"{file} is not YAML in UTF-8, or is nested too deeply") from error
    if _is_endless(documents):
        raise _refuse(f"{file} has more than {_MAX_VALUES:,} values once its aliases are filled in")
    return [item for document in documents for item in _items(document)]


def _items(document: Any) -> list[Any]:
    listed = isinstance(document, dict) and document.get("kind") == "List" and document.get("items")
    return listed if isinstance(listed, list) else [document]


def _is_endless(documents: list[Any]) -> bool:
    values = list(documents)
    for value in values:
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > _MAX_VALUES:
            return True
    return False


def _refuse(message: str) -> UserError:
    return UserError(message)
