"""All that is known about a run, apart from its files."""

from dataclasses import dataclass, field
from functools import cached_property

from proctor import benchmarks
from proctor.api.catalog import Catalog, Task
from proctor.api.result import ResultSpec
from proctor.api.selection import select
from proctor.benchmarks.interface import Graded, Scoreboard
from proctor.errors import UserError
from proctor.kube.resources import Run


@dataclass(frozen=True)
class Record:
    run: Run
    bound_catalog: Catalog | None = None  # None until the run has started
    results: list[ResultSpec] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.run.owner.name

    @property
    def catalog(self) -> Catalog:
        return self.require_started()

    def require_started(self) -> Catalog:
        if not self.bound_catalog:
            cause = ": ".join(headline(self.run))
            raise UserError(f"run {self.name} has not started: {cause}")
        return self.bound_catalog

    @cached_property
    def tasks(self) -> dict[str, Task]:
        """The selected ones."""
        if not self.bound_catalog:
            return {}
        return select(self.catalog, self.run.binding.tasks or self.run.spec.tasks)

    @cached_property
    def attempts(self) -> dict[str, list[ResultSpec | None]]:
        """Each selected task has an entry per attempt: None until it ends."""
        found = {(result.task, result.attempt): result for result in self.results}
        numbers = range(1, self.run.spec.attempts + 1)
        return {task: [found.get((task, number)) for number in numbers] for task in self.tasks}

    def rescored(self, only: Task | None = None) -> Scoreboard:
        """By the benchmark's own rule: the whole run, or as if it had only one task."""
        catalog = self.catalog.model_copy(update={"tasks": [only]}) if only else self.catalog
        graded = {
            task: [Graded(r.outcome, r.score, r.reason) if r else None for r in self.attempts[task]]
            for task in ([only.id] if only else self.tasks)
        }
        return benchmarks.aggregator(catalog.format).aggregate(catalog, self.run.spec, graded)

    @property
    def agent(self) -> str:
        """Such as openEvolve, baseline Oracle, or the name of an agent that has one."""
        kind = self.run.spec.agent.kind
        settings = self.run.spec.agent.to_dict()[kind]
        return f"{kind} {settings}" if isinstance(settings, str) else str(settings.get("name", kind))

    @property
    def model(self) -> str | None:
        return self.run.spec.model.name if self.run.spec.model else None


def headline(run: Run) -> tuple[str, str]:
    """The reason and message of what the run is doing, or of how it ended."""
    for condition in run.status.conditions:
        return condition.reason, condition.message
    return "NoStatus", "the operator has not seen this run; `proctor doctor` checks that it is running"
