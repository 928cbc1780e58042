"""Which failures get another try, and when."""

from datetime import datetime, timedelta

from proctor.api.attempt import Attempt
from proctor.api.report import Outcome, Stage
from proctor.reasons import Reason

# Another Job would meet the same wall.
_LASTING = (Reason.NO_MATCHING_NODE, Reason.JOB_REJECTED)
# The Job only waited for something to appear, so it is no strike.
_WAITING = (Reason.SECRET_MISSING, Reason.NODE_ARRIVED)
_PAUSE = timedelta(seconds=10)


def next_ticket(ticket: Attempt, limit: int, may_solve: bool) -> Attempt | None:
    """The Job that follows the last try on the ticket, or None if the attempt has ended."""
    last = ticket.tries[-1]
    if last.outcome is None:
        return ticket.at(Stage.VERIFY)
    if last.outcome is not Outcome.INFRASTRUCTURE_FAILED or last.reason in _LASTING:
        return None
    if _strikes(ticket) > limit and last.reason not in _WAITING:
        return None
    if last.reason == Reason.SUBMISSION_MISSING:
        return ticket.at(Stage.SOLVE) if may_solve else None
    return ticket


def not_before(ticket: Attempt) -> datetime | None:
    """The first retry is immediate. Later ones leave a fault time to pass."""
    last = ticket.tries[-1]
    repeats = _strikes(ticket) - 1
    return last.finished_at + _PAUSE * repeats if last.outcome and repeats > 0 else None


def _strikes(ticket: Attempt) -> int:
    """Faults so far in the stage of the last try."""
    return sum(
        past.stage is ticket.tries[-1].stage
        and past.outcome is Outcome.INFRASTRUCTURE_FAILED
        and past.reason not in _WAITING
        for past in ticket.tries
    )
