"""Active attempts in the run's status, for when their Jobs are deleted while the operator is away.

A whole `Attempt` is too large to be there a hundred times. So an entry has a task's position and an attempt's
number, then the names of its tries: `"17/1": "solve-1 solve-2-<uid> verify-1-<uid>"`. Only the latest try and
the one that saved the submission have their Job's UID, which finds their files.
"""

from collections.abc import Mapping
from datetime import datetime

from proctor.api.attempt import Attempt, AttemptKey
from proctor.api.report import Stage, fault
from proctor.api.result import Try
from proctor.controller.conditions import stamp
from proctor.controller.observed_state import ObservedState
from proctor.controller.run.attempts import active_attempts
from proctor.controller.run.job_outcome import unseen_end
from proctor.controller.run.state import ResultIndex, RunState
from proctor.kube.metadata import Owner
from proctor.kube.names import job_name
from proctor.reasons import Reason
from proctor.storage.layout import attempt_folder, try_folder


def encode(results: ResultIndex, active: Mapping[AttemptKey, Attempt]) -> dict[str, str]:
    positions = {task_id: position for position, task_id in enumerate(results.tasks)}
    return {f"{positions[key.task]}/{key.attempt}": _entry(attempt) for key, attempt in active.items()}


def _entry(attempt: Attempt) -> str:
    words = []
    for past in attempt.tries[:-1] if attempt.ended else attempt.tries:
        saved_in = past.files if past is attempt.solved else None
        words.append(saved_in.rpartition("/")[2] if saved_in else f"{past.stage}-{past.number}")
    number = attempt.ended.number if attempt.ended else attempt.try_number
    return " ".join([*words, f"{attempt.stage}-{number}-{attempt.job_uid}"])


def lost_attempts(state: RunState, observed: ObservedState) -> dict[AttemptKey, Attempt]:
    """Those whose latest Job is gone. The Jobs must have been read live, after the status."""
    task_ids, surviving, lost = list(state.results.tasks), active_attempts(state, observed), {}
    for name, entry in state.run.status.in_flight.items():
        position, number = map(int, name.split("/"))
        if not state.results.is_open(key := AttemptKey(task_ids[position], number)):
            continue
        # What a surviving Job knows is richer than the entry, and may be newer.
        attempt = surviving.get(key) or state.new_attempt(key)
        words = (word.split("-") for word in entry.split())
        noted = [(Stage(stage), int(n), "-".join(uid)) for stage, n, *uid in words]
        missing = [(stage, n, uid) for stage, n, uid in noted if n >= attempt.at(stage).try_number]
        if missing and missing[-1][2] != attempt.job_uid:
            for stage, n, uid in missing:
                attempt = attempt.at(stage)
                attempt = attempt.after(_lost_try(state.run.owner, attempt, n, uid, stamp(observed.now)))
            lost[key] = attempt.model_copy(update={"job_uid": uid})
    return lost


def _lost_try(run: Owner, attempt: Attempt, number: int, job_uid: str, now: datetime) -> Try:
    stage, folder = attempt.stage, attempt_folder(run.uid, attempt.task, attempt.number)
    deleted = fault(Reason.POD_LOST, "the Job was deleted while the operator was away")
    report = unseen_end(stage, "Job") if job_uid else deleted
    return Try(
        stage=stage,
        number=number,
        job=job_name(run, attempt, number),
        outcome=report.outcome,
        reason=report.reason,
        message=report.message,
        created_at=now,
        finished_at=now,
        files=try_folder(folder, stage, number, job_uid) if job_uid else None,
    )
