"""What is wrong with a run, by cause, and how to mend it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from proctor.api.report import Outcome
from proctor.api.result import ResultSpec
from proctor.cli.output.text import counted
from proctor.cli.record.record import Record, headline
from proctor.kube.resources import Run
from proctor.reasons import Reason
from proctor.wording import some_of

# These say how a run stands. They are no cause of anything.
_STANDINGS = (Reason.RUNNING, Reason.FINAL, Reason.NOT_FINAL, Reason.CANCELLED)
_PASSING = (
    *(Reason.NODES_BUSY, Reason.QUEUED, Reason.SUSPENDED, Reason.RETRYING),
    *(Reason.BENCHMARK_NOT_READY, Reason.EARLIER_RUN_NOT_ENDED),
)

_CURES: dict[str, str] = {
    Reason.IMAGE_PULL_FAILED: "Push that image or correct the Benchmark's spec.images; a private one needs"
    " spec.pod.imagePullSecrets. A run keeps the images that it started with.",
    Reason.SECRET_MISSING: "The run goes on by itself once the Secret has that key.",
    Reason.NO_MATCHING_NODE: "Add such a node, or leave those tasks out with spec.tasks in a new run.",
    Reason.MODEL_KEY_REJECTED: "Put a valid key in the Secret that spec.model.apiKeyFrom names.",
    Reason.JUDGE_KEY_REJECTED: "Put a valid key in the Secret that the judge's apiKeyFrom names.",
    Reason.MODEL_UNAVAILABLE: "Check that the model's server is up, and spec.model's baseURL and name.",
    Reason.JUDGE_UNAVAILABLE: "Check that the judge's server is up, and its baseURL and model.",
}


@dataclass(frozen=True)
class Trouble:
    reason: str
    scope: str  # whom it affects
    message: str
    cure: str = ""

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.reason, self.scope, self.message]))

    @property
    def passes(self) -> bool:
        """It ends without anybody's help."""
        return self.reason in _PASSING


def troubles(run: Run, results: Iterable[ResultSpec]) -> list[Trouble]:
    found = [
        Trouble(group.reason, _waiting(group.count, group.task), group.message, _CURES.get(group.reason, ""))
        for group in run.status.waiting
    ]
    reason, message = headline(run)
    if reason not in _STANDINGS and reason not in (trouble.reason for trouble in found):
        found.insert(0, Trouble(reason, "", message, _CURES.get(reason, "")))
    groups = defaultdict(list)
    for result in results:
        if result.outcome is not Outcome.SCORED:
            groups[result.outcome, result.reason].append(result)
    return found + [_failures(run, group) for group in sorted(groups.values(), key=len, reverse=True)]


def why_not_final(record: Record) -> str:
    """In one line, with the foremost cause."""
    found = sorted(troubles(record.run, record.results), key=lambda trouble: trouble.passes)
    return f"not final ({record.run.status.phase})" + (f": {found[0]}" if found else "")


def _waiting(count: int, task: str) -> str:
    return f"{task} waits" if count == 1 else f"{count} attempts wait, such as {task}"


def _failures(run: Run, group: list[ResultSpec]) -> Trouble:
    first, name = group[0], run.owner.name
    if first.outcome in (Outcome.INFRASTRUCTURE_FAILED, Outcome.CANCELLED):
        again = f"A new run with continueFrom: {{run: {name}}} does only what is left."
        cure = f"{_CURES.get(first.reason, '')} {again}".strip()
    else:
        verify = " --verify" * (first.outcome is Outcome.VERIFIER_FAILED)
        cure = f"See `proctor logs {name} TASK{verify}`."
    tasks = some_of(sorted({result.task for result in group}))
    return Trouble(
        first.reason, f"{counted(len(group), 'attempt')} {first.outcome} ({tasks})", first.message, cure
    )
