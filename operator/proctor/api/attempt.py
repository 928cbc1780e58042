"""An attempt that has no result yet, and what can keep it waiting."""

from typing import Annotated, NamedTuple, Self

from pydantic import Field

from proctor.api.base import Model
from proctor.api.report import Stage
from proctor.api.result import Try
from proctor.reasons import Reason

IMAGE_FAULTS = (Reason.IMAGE_PULL_FAILED, Reason.IMAGE_UNFIT)


class AttemptKey(NamedTuple):
    task: str
    attempt: int


class Attempt(Model):
    """Each Job carries a copy as an annotation, so the operator can carry on from the latest Job alone."""

    task: str
    number: Annotated[int, Field(alias="attempt")]
    stage: Stage = Stage.SOLVE
    tries: Annotated[list[Try], Field(alias="earlier")] = []  # those of this run that have ended
    inherited: list[Try] = []  # an earlier run's

    @property
    def key(self) -> AttemptKey:
        return AttemptKey(self.task, self.number)

    @property
    def try_number(self) -> int:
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
        tries = self.tries
        if tries and tries[-1].reason == ended.reason == Reason.SECRET_MISSING:
            tries = tries[:-1]
        return self.model_copy(update={"tries": [*tries, ended]})

    def after_held(self, ended: Try) -> Self:
        repeated = self.tries and self.tries[-1].reason in IMAGE_FAULTS
        return self.model_copy(update={"tries": [*(self.tries[:-1] if repeated else self.tries), ended]})

    def at(self, stage: Stage) -> Self:
        return self.model_copy(update={"stage": stage})


class Hold(Model):
    stage: Stage
    reason: str
    message: str
    job: str  # the Job that met the fault
