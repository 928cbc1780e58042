"""All that the reconciler is told about a bound run."""

from dataclasses import dataclass, field

from proctor.api.attempt import Attempt, AttemptKey
from proctor.api.catalog import Catalog
from proctor.api.report import Stage
from proctor.api.result import ResultSpec
from proctor.controller.observed.scene import Scene
from proctor.controller.reconcile.tally import Tally
from proctor.kube.resources import Run


@dataclass(frozen=True)
class Inheritance:
    """What an earlier run leaves to the attempts that have no result yet."""

    results: dict[AttemptKey, ResultSpec] = field(default_factory=dict)  # recorded as they are
    tickets: dict[AttemptKey, Attempt] = field(default_factory=dict)  # the first Job of the others

    def settle(self, key: AttemptKey) -> None:
        self.results.pop(key, None)
        self.tickets.pop(key, None)


@dataclass(frozen=True)
class Snapshot:
    run: Run
    catalog: Catalog
    tally: Tally
    scene: Scene
    inheritance: Inheritance = field(default_factory=Inheritance)

    def first_ticket(self, key: AttemptKey) -> Attempt:
        return self.inheritance.tickets.get(key) or Attempt(
            task=key.task, number=key.attempt, stage=Stage.SOLVE
        )
