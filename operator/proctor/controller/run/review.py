"""What `continueFrom.review` makes of the earlier run's results."""

from collections.abc import Container

from proctor.api.attempt import AttemptKey
from proctor.api.report import Outcome
from proctor.api.result import ResultSpec, Review, ReviewDecision
from proctor.api.run import AttemptReview, RunSpec
from proctor.benchmarks.interface import Aggregator
from proctor.errors import ProctorError
from proctor.reasons import Reason


def check_review(spec: RunSpec, earlier_tasks: Container[str], earlier_attempts: int) -> None:
    """Refuses a decision that would be lost: on an attempt that the earlier run lacks, or a second one."""
    seen = set()
    for position, each in enumerate(spec.continue_from.review if spec.continue_from else ()):
        key = AttemptKey(each.task, each.attempt)
        named = f"spec.continueFrom.review[{position}]: attempt {each.attempt} at {each.task}"
        if each.task not in earlier_tasks or each.attempt > earlier_attempts:
            raise ProctorError(Reason.INVALID_SPEC, f"{named} is not one of the earlier run's; mend it")
        if key in seen:
            raise ProctorError(Reason.INVALID_SPEC, f"{named} is there twice; keep one decision")
        seen.add(key)


def decisions_of(spec: RunSpec) -> dict[AttemptKey, AttemptReview]:
    reviews = spec.continue_from.review if spec.continue_from else []
    return {AttemptKey(each.task, each.attempt): each for each in reviews}


def reviewed(past: ResultSpec, decided: AttemptReview, run: str, rules: Aggregator) -> ResultSpec:
    """The result with this decision. One that is void stays so, and its tries keep what the verifier said."""
    if past.is_void:
        return past
    review = Review(decision=decided.decision, note=decided.note, run=run)
    if decided.decision is ReviewDecision.SOUND:
        return past.but(review=review)
    score = _score_when_void(past.score, rules.INVALID_SCORE)
    return past.but(
        review=review.but(void_score=past.score),
        outcome=Outcome.AGENT_FAILED if score is None else Outcome.SCORED,
        score=score,
        reason=Reason.VOIDED,
        message=decided.note,
        details={name: value for name, value in past.details.items() if not rules.is_of_verdict(name)},
        disturbance=None,
        accepted=[],
    )


def _score_when_void(earned: float | None, invalid: float | None) -> float | None:
    """The score of an invalid attempt, unless that is more than it had earned. No score counts as 0."""
    would_gain = earned is not None and earned < (invalid or 0)
    return earned if would_gain else invalid
