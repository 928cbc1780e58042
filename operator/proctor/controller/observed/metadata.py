"""What identifies an object, and how to read the API's common shapes."""

from dataclasses import dataclass
from datetime import datetime

from proctor.api.base import Json


@dataclass(frozen=True, slots=True)
class Owner:
    """A Benchmark or an EvaluationRun."""

    kind: str
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, body: Json) -> "Owner":
        metadata = body["metadata"]
        return cls(body["kind"], metadata["namespace"], metadata["name"], metadata["uid"])


def version_of(body: Json) -> int:
    return int(body["metadata"]["resourceVersion"])


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def conditions_of(body: Json) -> dict[str, Json]:
    return {condition["type"]: condition for condition in body.get("status", {}).get("conditions") or ()}
