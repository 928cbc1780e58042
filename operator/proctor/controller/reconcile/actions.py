"""What the reconciler can ask for. The actions of one pass do not depend on each other."""

from dataclasses import dataclass

from proctor.api.attempt import Attempt, Hold
from proctor.api.result import ResultSpec
from proctor.kube.jobs import Job


@dataclass(frozen=True)
class StartJob:
    ticket: Attempt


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
