"""What the reconciler can ask for. The actions of one pass do not depend on each other."""

from dataclasses import dataclass

from proctor.api.result import ResultSpec
from proctor.controller.observed.jobs import Job
from proctor.controller.observed.tickets import Hold, Ticket


@dataclass(frozen=True)
class StartJob:
    ticket: Ticket


@dataclass(frozen=True)
class StartProbe:
    hold: Hold


@dataclass(frozen=True)
class Record:
    result: ResultSpec


@dataclass(frozen=True)
class DeleteJob:
    job: Job


Action = StartJob | StartProbe | Record | DeleteJob
