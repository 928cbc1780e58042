"""One workload, done in turns by the operator and by the baseline."""

import json
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean

from hack.bench.baseline import Pair, job_pairs, push_through
from hack.cluster.shell import step
from hack.testbed.kube import ENDED, Kube, eventually
from proctor.api.base import Json
from proctor.api.catalog import Catalog
from proctor.kube.client import PODS, RUNS
from proctor.kube.resources import Run
from proctor.specs.operator_settings import OperatorSettings

BENCHMARK = "suite"
_PATIENCE_SECONDS = 3 * 3600


@dataclass(frozen=True)
class Lap:
    seconds: float
    status_bytes: int  # the largest that was seen


@dataclass(frozen=True)
class Times:
    operator: list[float]
    baseline: list[float]

    @property
    def slowdown(self) -> float:
        return fmean(self.operator) / fmean(self.baseline)


@dataclass(frozen=True)
class Contest:
    site: Kube
    catalog: Catalog
    settings: OperatorSettings
    spec: Json

    def alternate(self, adapt: Callable[[Pair], Pair] = lambda pair: pair) -> Times:
        """Baseline, operator, operator, baseline: a steady drift in the machine's speed cancels out."""
        first, second = self.baseline_seconds(adapt), self.operator_lap().seconds
        return Times([second, self.operator_lap().seconds], [first, self.baseline_seconds(adapt)])

    def operator_lap(self, run: Run | None = None) -> Lap:
        """From the lifting of a run's suspension to its final status."""
        name = (run or self.suspended_run()).owner.name
        self._await_no_pods()
        started, sizes = time.monotonic(), []

        def has_ended(status: Json) -> bool:
            sizes.append(len(json.dumps(status, separators=(",", ":"))))
            return status["phase"] in ENDED

        with step("  the operator"):
            self.site.patch(RUNS, name, {"spec": {"suspend": False}})
            status = self.site.await_status(name, has_ended, seconds=_PATIENCE_SECONDS)
        assert status["tasks"]["scored"] == len(self.catalog.tasks), status
        assert not status.get("retries"), status
        return Lap(time.monotonic() - started, max(sizes))

    def baseline_seconds(self, adapt: Callable[[Pair], Pair]) -> float:
        pairs = job_pairs(self.suspended_run(), self.catalog, self.settings)
        self._await_no_pods()
        with step("  the baseline"):
            return push_through(self.site, [adapt(pair) for pair in pairs], self.spec["parallelism"])

    def suspended_run(self) -> Run:
        """A new run that is bound to its catalog. The baseline needs one too, for the builders."""
        name = f"run-{uuid.uuid4().hex[:6]}"
        self.site.start_run(name, BENCHMARK, suspend=True, **self.spec)
        self.site.await_status(name, lambda status: status["phase"] == "Suspended")
        return Run.of(self.site.get(RUNS, name))

    def _await_no_pods(self) -> None:
        """Neither side is to pay for clearing up after the other."""
        path = f"{PODS.path(self.site.namespace)}?limit=1"
        eventually(lambda: not self.site.request("GET", path)["items"], "Pods to go", _PATIENCE_SECONDS)
