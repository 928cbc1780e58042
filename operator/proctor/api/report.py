"""What Proctor's containers tell the operator, in their termination messages."""

from enum import StrEnum
from typing import Literal, Self

from proctor.api.base import Documented, Model

# The kubelet shares 12 KiB among a Pod's containers, and cuts longer messages without a word.
MAX_REPORT_BYTES = 1400

Detail = bool | int | float | str


class Outcome(StrEnum):
    SCORED = "Scored"
    AGENT_FAILED = "AgentFailed"
    VERIFIER_FAILED = "VerifierFailed"
    INFRASTRUCTURE_FAILED = "InfrastructureFailed"
    CANCELLED = "Cancelled"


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
    """Requests forwarded."""
    errors: int = 0
    """Those that failed."""
    input_tokens: int = 0
    """Tokens sent, cached ones included."""
    cached_tokens: int = 0
    """Those that the provider read from its cache."""
    output_tokens: int = 0
    """Tokens received."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: count + getattr(other, name) for name, count in self})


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

    def fitted(self) -> Self:
        """This report, with its message shortened until the whole fits a termination message."""
        report, keep = self, min(len(self.message), MAX_REPORT_BYTES)
        while len(report.to_json().encode()) >= MAX_REPORT_BYTES and keep:
            keep = keep * 9 // 10
            report = self.model_copy(update={"message": self.message[:keep] + "…"})
        return report


def fault(reason: str, message: str) -> Report:
    """A failure that is neither the agent's nor the verifier's."""
    return Report(outcome=Outcome.INFRASTRUCTURE_FAILED, reason=reason, message=message)
