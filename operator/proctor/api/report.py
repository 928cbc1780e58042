"""What Proctor's containers tell the operator, in their termination messages."""

from collections import defaultdict
from collections.abc import Iterable
from enum import StrEnum
from typing import Literal, Self

from proctor.api.base import Documented, Model
from proctor.api.common import Pricing
from proctor.api.images import Finding
from proctor.reasons import Reason

# The kubelet shares 12 KiB among a Pod's containers, and cuts longer messages without a word.
POD_REPORT_BYTES = 12 << 10
MAX_REPORT_BYTES = 1400
REPORT_BYTES_VARIABLE = "PROCTOR_REPORT_BYTES"  # a step's share, where that is less

_SHORT_DETAIL = 60  # characters
_COST_DIGITS = 9
_COSTS = ("cost", "unseen_cost")

Detail = bool | int | float | str
# Details that can lead to a departure of the run.
AGENT_VERSION = "agentVersion"
SERVED_MODEL = "servedModel"
SERVED_JUDGE = "servedJudge"
UNREAD_IMAGE = "imageConfigUnread"
RESTARTED_SERVICES = "restartedServices"
BASELINE_SCORE = "baselineScore"
NETWORK_ENFORCED = "networkEnforced"
# Details that can lead to an incident or a note.
ASKED_FOR_ANSWERS = "askedForAnswers"
TAKEN_OUT = "takenOut"
JUDGE_TAKEN_OUT = "judgeTakenOut"
REFUSED = "refused"
REWARD_PREFIX = "reward."  # of each named reward
LASTING_DETAILS = (ASKED_FOR_ANSWERS,)  # kept when a try meets a fault, or a report is shortened


class Outcome(StrEnum):
    SCORED = "Scored"
    AGENT_FAILED = "AgentFailed"
    VERIFIER_FAILED = "VerifierFailed"
    INFRASTRUCTURE_FAILED = "InfrastructureFailed"
    CANCELLED = "Cancelled"

    @property
    def is_cut_off(self) -> bool:
        """Whether the attempt was ended from outside, and not by its agent or its verifier."""
        return self in (Outcome.INFRASTRUCTURE_FAILED, Outcome.CANCELLED)


class Stage(StrEnum):
    """The two Jobs of an attempt."""

    SOLVE = "solve"
    VERIFY = "verify"

    @property
    def failure(self) -> Outcome:
        """The outcome when this Job's own work is at fault."""
        return Outcome.AGENT_FAILED if self is Stage.SOLVE else Outcome.VERIFIER_FAILED


class Usage(Documented):
    """Calls to a model, as the gateway counted them."""

    requests: int = 0
    """Requests sent. One that the gateway sent again counts each time."""
    errors: int = 0
    """Those that failed."""
    input_tokens: int = 0
    """Tokens sent, cached ones included."""
    cached_tokens: int = 0
    """Those that the provider read from its cache."""
    cache_write_tokens: int = 0
    """Those that the provider wrote to its cache."""
    output_tokens: int = 0
    """Tokens received."""
    estimated_tokens: int = 0
    """Those of the input and output tokens that are an estimate, since the provider gave no count."""
    waited_seconds: int = 0
    """Time from a failed request to the next good one."""
    truncated_answers: int = 0
    """Answers that were cut off at a limit on tokens."""
    cost: float | None = None
    """In the currency of the pricing, if there is one."""
    unseen_cost: float | None = None
    """The most that requests can have cost on top, whose counts were lost. It counts against the budget."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def charged(self) -> float:
        """What it takes of the budget."""
        return rounded_cost((self.cost or 0) + (self.unseen_cost or 0))

    def unless_empty(self) -> Self | None:
        return self if self.requests or self.unseen_cost else None

    def __add__(self, other: "Usage") -> "Usage":
        counts = {
            name: count + getattr(other, name) for name, count in vars(self).items() if name not in _COSTS
        }
        costs = {name: _sum_of_costs(getattr(self, name), getattr(other, name)) for name in _COSTS}
        return Usage(**counts, **costs)

    def priced(self, pricing: Pricing | None) -> "Usage":
        """Adds the cost. One that it already has stays, since it was paid at the prices of its time."""
        if not pricing or self.cost is not None:
            return self
        plain_tokens = max(self.input_tokens - self.cached_tokens - self.cache_write_tokens, 0)
        charges = (
            self.cached_tokens * pricing.of_cached_input,
            self.cache_write_tokens * pricing.of_cache_write,
            plain_tokens * pricing.input,
            self.output_tokens * pricing.output,
        )
        return self.but(cost=rounded_cost(sum(charges) / 1e6))


def rounded_cost(cost: float) -> float:
    return round(cost, _COST_DIGITS)


def _sum_of_costs(first: float | None, second: float | None) -> float | None:
    if first is None:
        return second
    if second is None:
        return first
    return rounded_cost(first + second)


def cost_of(*usages: Usage | None) -> float | None:
    return sum((usage for usage in usages if usage), Usage()).cost


class Spend(Model):
    """What a Pod or a run has used of the model and of the judge."""

    model: Usage = Usage()
    judge: Usage = Usage()

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(model=self.model + other.model, judge=self.judge + other.judge)

    @property
    def cost(self) -> float | None:
        return cost_of(self.model, self.judge)

    @property
    def charged(self) -> float:
        return rounded_cost(self.model.charged + self.judge.charged)


class Progress(Model):
    """How far a search has come, by its own word. It is for display only."""

    iteration: int
    best_score: float


class Disturbance(Documented):
    """Why the agent or the verifier had no fair turn. The score plays no part in that."""

    stage: Stage
    """Whose turn it was: solve for the agent's, verify for the verifier's."""
    reason: str
    """The cause, as one CamelCase word."""
    message: str
    """The cause."""


class Flag(Documented):
    """Evidence that a score may not be the model's own. It changes no number."""

    reason: str
    """GraderMayBeGamed, AnswersMayBeSeen or TestsMayNotHaveRun."""
    evidence: str
    """What was seen."""


def merged_flags(flags: Iterable[Flag]) -> list[Flag]:
    """One flag for each reason, with all of its evidence."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for flag in dict.fromkeys(flags):
        by_reason[flag.reason].append(flag.evidence)
    return [Flag(reason=reason, evidence="; ".join(evidence)) for reason, evidence in by_reason.items()]


class StepResult(Model):
    """One of the steps of a task."""

    name: str
    agent_ending: str
    rewards: dict[str, float] | None = None
    message: str = ""


class Report(Model):
    """How a step ended."""

    version: Literal[1] = 1
    outcome: Outcome | None = None  # None: the step did its part, and the attempt goes on
    reason: str
    message: str = ""
    score: float | None = None
    details: dict[str, Detail] = {}
    usage: Usage | None = None
    judge_usage: Usage | None = None  # of a solve Job that also grades
    digest: str | None = None  # of the submission that was saved, or the catalog that was printed
    interrupted: bool | None = None  # the task's own word; it counts only if its Pod's end went unseen

    disturbance: Disturbance | None = None
    flags: list[Flag] = []
    agent_ending: str | None = None  # the reason of the agent's phase, where `reason` is a later phase's
    unstored: str | None = None  # why the storage does not take the files
    unstored_bytes: int | None = None
    probe_tokens: int | None = None  # of an outage: the output for which the account had no credit
    found: "Report | None" = None  # in `stage`'s: the stored report of a solve Job whose end went unseen
    lost_usages: dict[int, Usage] | None = None  # in `stage`'s: by number, what lost verify tries have stored
    worked_at_once: bool | None = None  # in a probe Job's: it never met the fault that it was to wait out
    images: list[Finding] | None = None  # in a lookup Job's and a build Job's
    in_log: bool | None = None  # this is shortened, and the last line of the container's log has it whole

    # These are only in the stored report.
    rewards: dict[str, float] | None = None
    steps: list[StepResult] | None = None

    def for_operator(self) -> Self:
        """Without the parts that are only for the stored report."""
        found = self.found.for_operator() if self.found else None
        return self.but(rewards=None, steps=None, found=found)

    def fitted(self, max_bytes: int = MAX_REPORT_BYTES) -> "Report":
        """This report with shorter texts, or also with fewer details, or else one that says nothing."""
        lasting = {
            name: str(value)[:_SHORT_DETAIL]
            for name, value in self.details.items()
            if name in LASTING_DETAILS
        }
        for whole in (self, self.but(details=lasting), self.but(details={})):
            report = whole._shortened_to_fit(max_bytes)
            if report._fits(max_bytes):
                return report
        return Report(reason=Reason.REPORT_LOST, unstored=self.unstored)._shortened_to_fit(max_bytes)

    def _fits(self, max_bytes: int) -> bool:
        return len(self.but(in_log=True).to_json().encode()) < max_bytes

    def _shortened_to_fit(self, max_bytes: int) -> Self:
        """Cuts the texts by a tenth at a time, until the report fits or nothing is left of them."""
        report = self
        keep = max_bytes
        while keep and not report._fits(max_bytes):
            keep = keep * 9 // 10
            report = self._shortened(keep)
        return report

    def _shortened(self, keep: int) -> Self:
        """With at most `keep` characters of each text."""

        def cut(text: str) -> str:
            return text if len(text) <= keep else text[:keep] + "…"

        flags = [flag.but(evidence=cut(flag.evidence)) for flag in self.flags]
        report = self.but(message=cut(self.message), flags=flags)
        if self.unstored:
            report = report.but(unstored=cut(self.unstored))
        if self.disturbance:
            report = report.but(disturbance=self.disturbance.but(message=cut(self.disturbance.message)))
        if self.found:
            report = report.but(found=self.found._shortened(keep))
        return report


def fault(reason: str, message: str) -> Report:
    """A failure that is neither the agent's nor the verifier's."""
    return Report(outcome=Outcome.INFRASTRUCTURE_FAILED, reason=reason, message=message)
