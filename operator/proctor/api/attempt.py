"""An attempt that has no result yet, and what can keep it waiting."""

from datetime import datetime
from typing import Annotated, NamedTuple, Self

from pydantic import Field

from proctor.api.base import Model
from proctor.api.report import Stage
from proctor.api.result import Try
from proctor.reasons import HoldScope, policy_of


class AttemptKey(NamedTuple):
    task: str
    attempt: int


class Pending(NamedTuple):
    """Why an attempt makes no progress."""

    reason: str
    message: str
    deadline: datetime | None = None  # None: it is a queue, and waiting in one is no failure


class Attempt(Model):
    """Each Job carries a copy as an annotation, so the operator can carry on from the latest Job alone."""

    task: str
    number: Annotated[int, Field(alias="attempt")]
    stage: Stage = Stage.SOLVE
    tries: Annotated[list[Try], Field(alias="earlier")] = []  # those of this run that have ended
    inherited: list[Try] = []  # an earlier run's

    # What is seen of its latest Job, and so is not in the annotation.
    job_uid: Annotated[str, Field(exclude=True)] = ""
    ended: Annotated[Try | None, Field(exclude=True)] = None  # by now also the last of `tries`
    pending: Annotated[Pending | None, Field(exclude=True)] = None

    @property
    def key(self) -> AttemptKey:
        return AttemptKey(self.task, self.number)

    @property
    def try_number(self) -> int:
        """Of the try that is under way, or else of the next."""
        return 1 + max((past.number for past in self.tries if past.stage is self.stage), default=0)

    @property
    def sequence(self) -> tuple[int, int]:
        """Orders the Jobs of one attempt."""
        return len(self.tries), self.try_number

    @property
    def history(self) -> list[Try]:
        return [*self.inherited, *self.tries]

    @property
    def solved(self) -> Try | None:
        """The try whose submission is to be graded."""
        last_solve = next((past for past in reversed(self.history) if past.stage is Stage.SOLVE), None)
        return last_solve if last_solve and last_solve.outcome is None else None

    def after(self, ended: Try) -> Self:
        return self.model_copy(update={"tries": [*self.tries, ended], "ended": ended})

    def at(self, stage: Stage) -> Self:
        """Ready for a new Job of this stage."""
        return self.model_copy(update={"stage": stage, "job_uid": "", "ended": None, "pending": None})


class Hold(Model):
    """A cause for which work waits without limit. A probe Job carries its hold as an annotation."""

    stage: Stage
    reason: str
    message: str
    job: str  # the Job that met the fault

    @property
    def scope(self) -> HoldScope | None:
        return policy_of(self.reason).holds
