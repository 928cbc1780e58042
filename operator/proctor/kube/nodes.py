"""A Node, in the fields that decisions need."""

from dataclasses import dataclass

from proctor.api.base import Json


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    labels: dict[str, str]
    taints: list[Json]
    allocatable: dict[str, str]

    @classmethod
    def of(cls, body: Json) -> "Node":
        return cls(
            name=body["metadata"]["name"],
            labels=body["metadata"].get("labels", {}),
            taints=body.get("spec", {}).get("taints", []),
            allocatable=body.get("status", {}).get("allocatable", {}),
        )
