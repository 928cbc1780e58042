"""An attempt that has no result yet, and what can keep it waiting."""

from datetime import datetime
from typing import Annotated, NamedTuple, Self

from pydantic import Field

from proctor.api.base import Model
from proctor.api.report import Disturbance, Report, Stage
from proctor.api.result import Repeat, Try, standing_solves
from proctor.reasons import HoldScope, Reason, policy_of


class AttemptKey(NamedTuple):
    task: str
    attempt: int


class Pending(NamedTuple):
    """Why an attempt makes no progress."""

    reason: str
    message: str
    deadline: datetime | None = None  # None: it is a queue, and waiting in one is no failure


class Attempt(Model):
    """One go at one task, with its tries so far.

    Each Job carries a copy as an annotation, so the operator can carry on from the latest Job alone.
    """

    task: str
    number: Annotated[int, Field(alias="attempt")]
    stage: Stage = Stage.SOLVE
    tries: Annotated[list[Try], Field(alias="earlier")] = []  # those of this run that have ended
    inherited: list[Try] = []  # an earlier run's
    inherited_from: str | None = None  # the run that did the solving among those
    repeats: list[Repeat] = []
    accepted: list[str] = []  # the reasons in spite of which a continuation lets its turns stand

    # What is seen of its latest Job, and so is not in the annotation.
    job_uid: Annotated[str, Field(exclude=True)] = ""
    ended: Annotated[Try | None, Field(exclude=True)] = None  # by now also the last of `tries`
    pending: Annotated[Pending | None, Field(exclude=True)] = None

    @property
    def key(self) -> AttemptKey:
        return AttemptKey(self.task, self.number)

    @property
    def try_number(self) -> int:
        """The number of the try that is under way, or else of the next."""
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
        solves = self.solves
        if solves and solves[-1].outcome is None:  # which means that it saved a submission
            return solves[-1]
        return None

    @property
    def solves(self) -> list[Try]:
        return standing_solves(self.history, self.repeats)

    @property
    def lost_verifications(self) -> list[Try]:
        """The verify tries that gave no report. Their Pods may still have stored one."""
        verified = (past for past in self.tries if past.stage is Stage.VERIFY)
        return [past for past in verified if past.reason == Reason.POD_LOST]

    def disturbances(self, ending: Report | Try | None) -> list[Disturbance]:
        """Those of the two turns that count: the one that made the submission, and the one that ended it."""
        return [turn.disturbance for turn in (self.solved, ending) if turn and turn.disturbance]

    def disturbance(self, ending: Report | Try | None) -> Disturbance | None:
        """The one that its result names: the first that nobody has accepted, or else the first."""
        disturbances = self.disturbances(ending)
        for disturbance in disturbances:
            if disturbance.reason not in self.accepted:
                return disturbance
        return disturbances[0] if disturbances else None

    def repeating(self, stage: Stage, reason: str) -> Self:
        """Ready for another turn at this stage, which goes on record."""
        repeat = Repeat(stage=stage, reason=reason, after_tries=len(self.history))
        # What was accepted of a submission does not cover a new one.
        accepted = self.accepted if stage is Stage.VERIFY else []
        return self.at(stage).but(repeats=[*self.repeats, repeat], accepted=accepted)

    def without_submission(self) -> Self:
        """Back at the start, since there is none to grade. If one was known to be saved, that is a repeat."""
        solved = self.solved
        if solved and solved.submission_digest is not None:
            return self.repeating(Stage.SOLVE, Reason.SUBMISSION_MISSING)
        return self.at(Stage.SOLVE)

    def amending(self, past: Try, **changes: object) -> Self:
        """With what has come to light about a try since it ended."""

        def amended(each: Try) -> Try:
            return each.but(**changes) if each == past else each

        return self.but(
            tries=[amended(each) for each in self.tries],
            inherited=[amended(each) for each in self.inherited],
            ended=amended(self.ended) if self.ended else None,
        )

    def after(self, ended: Try) -> Self:
        """With the try that its latest Job has come to."""
        return self.but(tries=[*self.tries, ended], ended=ended)

    def at(self, stage: Stage) -> Self:
        """Ready for a new Job of this stage."""
        return self.but(stage=stage, job_uid="", ended=None, pending=None)


class Hold(Model):
    """A cause for which work waits without limit. A probe Job carries its hold as an annotation."""

    stage: Stage
    reason: str
    message: str
    job: str  # the Job that met the fault
    unstored_bytes: int = 0  # what it could not store
    probe_tokens: int | None = None  # the output for which the account had no credit

    @property
    def scope(self) -> HoldScope | None:
        return policy_of(self.reason).holds
