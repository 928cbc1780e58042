"""What the operator notes on a Job, so that it can carry on from the Job alone."""

from typing import NamedTuple

from proctor.api.base import Model
from proctor.api.reasons import Reason
from proctor.api.report import Stage
from proctor.api.result import Try

IMAGE_FAULTS = (Reason.IMAGE_PULL_FAILED, Reason.IMAGE_UNFIT)


class AttemptKey(NamedTuple):
    task: str
    attempt: int


class Ticket(Model):
    """Which try a solve or verify Job is."""

    task: str
    attempt: int
    stage: Stage
    earlier: list[Try] = []  # this run's tries at the attempt
    inherited: list[Try] = []  # an earlier run's

    @property
    def key(self) -> AttemptKey:
        return AttemptKey(self.task, self.attempt)

    @property
    def number(self) -> int:
        return 1 + max((past.number for past in self.earlier if past.stage is self.stage), default=0)

    @property
    def sequence(self) -> tuple[int, int]:
        """Orders the Jobs of one attempt."""
        return len(self.earlier), self.number

    @property
    def history(self) -> list[Try]:
        return [*self.inherited, *self.earlier]

    @property
    def solved(self) -> Try | None:
        """The try whose submission is to be graded."""
        last_solve = next((past for past in reversed(self.history) if past.stage is Stage.SOLVE), None)
        return last_solve if last_solve and last_solve.outcome is None else None

    def after(self, ended: Try) -> "Ticket":
        earlier = self.earlier
        # A run waits for a Secret without limit, in one Job after another. One record stands for them all.
        if earlier and earlier[-1].reason == ended.reason == Reason.SECRET_MISSING:
            earlier = earlier[:-1]
        return self.model_copy(update={"earlier": [*earlier, ended]})

    def after_held(self, ended: Try) -> "Ticket":
        """Likewise for a run that is held on an image."""
        repeated = self.earlier and self.earlier[-1].reason in IMAGE_FAULTS
        return self.model_copy(
            update={"earlier": [*(self.earlier[:-1] if repeated else self.earlier), ended]}
        )

    def at(self, stage: Stage) -> "Ticket":
        return self.model_copy(update={"stage": stage})


class Hold(Model):
    """Why a probe Job was started. No Job of that stage starts until the probe has succeeded."""

    stage: Stage
    reason: str
    message: str
    job: str  # the Job that met the fault
