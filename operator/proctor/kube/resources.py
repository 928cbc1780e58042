"""Proctor's own resources, parsed."""

from dataclasses import dataclass

from proctor.api import labels
from proctor.api.base import Json
from proctor.api.benchmark import BenchmarkSpec, BenchmarkStatus
from proctor.api.run import Binding, RunSpec, RunStatus
from proctor.kube.metadata import Owner


@dataclass(frozen=True)
class Benchmark:
    owner: Owner
    generation: int
    reindex: str
    spec: BenchmarkSpec
    status: BenchmarkStatus

    @classmethod
    def of(cls, body: Json) -> "Benchmark":
        return cls(
            owner=Owner.of(body),
            generation=body["metadata"]["generation"],
            reindex=body["metadata"].get("annotations", {}).get(labels.REINDEX, ""),
            spec=BenchmarkSpec.model_validate(body["spec"]),
            status=BenchmarkStatus.model_validate(body.get("status", {})),
        )


@dataclass(frozen=True)
class Run:
    owner: Owner
    generation: int
    spec: RunSpec
    status: RunStatus

    @classmethod
    def of(cls, body: Json) -> "Run":
        return cls(
            owner=Owner.of(body),
            generation=body["metadata"]["generation"],
            spec=RunSpec.model_validate(body["spec"]),
            status=RunStatus.model_validate(body.get("status", {})),
        )

    @property
    def binding(self) -> Binding:
        assert self.status.binding, "nothing is started before the run is bound"
        return self.status.binding
