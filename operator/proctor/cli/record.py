"""All that is known about a run apart from its files, and what is wrong with it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from proctor import benchmarks
from proctor.api.catalog import Catalog, Task
from proctor.api.report import Outcome
from proctor.api.result import ResultSpec
from proctor.api.selection import select
from proctor.benchmarks.interface import Graded, Scoreboard
from proctor.cli.output import counted
from proctor.errors import UserError
from proctor.kube.resources import Run
from proctor.reasons import Reason, policy_of
from proctor.wording import some_of

# As a run's foremost reason, these only repeat its phase.
_PHASE_REASONS = (Reason.RUNNING, Reason.FINAL, Reason.NOT_FINAL, Reason.CANCELLED)


@dataclass(frozen=True)
class RunRecord:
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
            raise UserError(f"run {self.name} has not started: {': '.join(headline(self.run))}")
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
    return Reason.NO_STATUS, "the operator has not seen this run; `proctor doctor` checks that it is running"


def attempt_label(run: Run, task: str, attempt: int) -> str:
    return f"{task} #{attempt}" if run.spec.attempts > 1 else task


@dataclass(frozen=True)
class Problem:
    reason: str
    scope: str  # whom it affects
    message: str
    cure: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.reason, self.scope, self.message]))

    @property
    def benign(self) -> bool:
        return policy_of(self.reason).benign


def problems(run: Run, results: Iterable[ResultSpec]) -> list[Problem]:
    found = [
        Problem(group.reason, _waiting(group.count, group.task), group.message, _cure(group.reason))
        for group in run.status.waiting
    ]
    reason, message = headline(run)
    if reason not in _PHASE_REASONS and reason not in (problem.reason for problem in found):
        found.insert(0, Problem(reason, "", message, _cure(reason)))
    groups = defaultdict(list)
    for result in results:
        if result.outcome is not Outcome.SCORED:
            groups[result.outcome, result.reason].append(result)
    return found + [_failures(run, group) for group in sorted(groups.values(), key=len, reverse=True)]


def why_not_final(record: RunRecord) -> str:
    """In one line, with the foremost cause."""
    found = sorted(problems(record.run, record.results), key=lambda problem: problem.benign)
    return f"not final ({record.run.status.phase})" + (f": {found[0]}" if found else "")


def _waiting(count: int, task: str) -> str:
    return f"{task} waits" if count == 1 else f"{count} attempts wait, such as {task}"


def _failures(run: Run, group: list[ResultSpec]) -> Problem:
    first, name = group[0], run.owner.name
    if first.outcome in (Outcome.INFRASTRUCTURE_FAILED, Outcome.CANCELLED):
        next_step = f"A new run with continueFrom: {{run: {name}}} does only what is left."
    else:
        verify = " --verify" * (first.outcome is Outcome.VERIFIER_FAILED)
        next_step = f"See `proctor logs {name} TASK{verify}`."
    tasks = some_of(sorted({result.task for result in group}))
    scope = f"{counted(len(group), 'attempt')} {first.outcome} ({tasks})"
    return Problem(first.reason, scope, first.message, f"{_cure(first.reason)} {next_step}".strip())


def _cure(word: str) -> str:
    """A stored reason may be one that this release does not know."""
    return next((reason.cure for reason in Reason if reason == word), "")
