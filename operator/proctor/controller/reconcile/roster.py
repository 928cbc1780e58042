"""The tries in flight, noted in the run's status, for when Jobs are deleted while the operator is away.

An entry reads `"17/1": "solve-1 solve-2-<uid> verify-1-<uid>"`: a task's position and an attempt, then its
Jobs. Only the latest Job and the one that saved the submission have their UID, which finds their files.
"""

from collections.abc import Iterator, Mapping

from proctor.api.attempt import Attempt, AttemptKey
from proctor.api.report import Outcome, Stage
from proctor.api.result import Try
from proctor.controller.reconcile.attempts import Flight, flights
from proctor.controller.reconcile.conditions import stamp
from proctor.controller.reconcile.snapshot import Snapshot
from proctor.kube.jobs import Job
from proctor.kube.names import job_name
from proctor.reasons import Reason
from proctor.storage.layout import attempt_folder, try_folder


def roster(snapshot: Snapshot, flying: Mapping[AttemptKey, Flight]) -> dict[str, str]:
    positions = {task_id: position for position, task_id in enumerate(snapshot.tally.tasks)}
    return {f"{positions[key.task]}/{key.attempt}": _entry(flight) for key, flight in flying.items()}


def _entry(flight: Flight) -> str:
    ticket = flight.ticket
    words = [
        past.files.rpartition("/")[2] if past.files and past is ticket.solved else _word(past)
        for past in ticket.tries
    ]
    return " ".join([*words, f"{_word(ticket)}-{flight.job.uid}"])


def _word(of: Try | Attempt) -> str:
    return f"{of.stage}-{of.number if isinstance(of, Try) else of.try_number}"


def lost_jobs(snapshot: Snapshot) -> Iterator[Job]:
    """Stand-ins for the roster's Jobs that are gone. The scene must have been read live, after the status."""
    task_ids, flying = list(snapshot.tally.tasks), flights(snapshot)
    for name, entry in snapshot.run.status.in_flight.items():
        position, attempt = map(int, name.split("/"))
        key = AttemptKey(task_ids[position], attempt)
        if snapshot.tally.is_open(key) and (job := _lost_job(snapshot, key, entry, flying.get(key))):
            yield job


def _lost_job(snapshot: Snapshot, key: AttemptKey, entry: str, survivor: Flight | None) -> Job | None:
    noted = [
        (Stage(stage), int(number), "-".join(uid))
        for stage, number, *uid in (word.split("-") for word in entry.split())
    ]
    ticket = snapshot.first_ticket(key)
    if survivor:
        ticket = survivor.ticket.after(survivor.ended) if survivor.ended else survivor.ticket
    # What a surviving Job knows is richer than the roster, and may be newer.
    lost = [(stage, number, uid) for stage, number, uid in noted if number >= ticket.at(stage).try_number]
    if not lost or (survivor and lost[-1][2] == survivor.job.uid):
        return None
    for stage, number, uid in lost[:-1]:
        ticket = ticket.after(_lost_try(snapshot, ticket.at(stage), number, uid))
    stage, _, uid = lost[-1]
    name, now = job_name(snapshot.run.owner, ticket.at(stage)), stamp(snapshot.scene.now)
    return Job(name, uid, now, attempt=ticket.at(stage), gone=True, confirmed=True)


def _lost_try(snapshot: Snapshot, ticket: Attempt, number: int, saved_by: str) -> Try:
    owner, now = snapshot.run.owner, stamp(snapshot.scene.now)
    folder = attempt_folder(owner.uid, ticket.task, ticket.number)
    return Try(
        stage=ticket.stage,
        number=number,
        job=job_name(owner, ticket),
        outcome=None if saved_by else Outcome.INFRASTRUCTURE_FAILED,
        reason=Reason.REPORT_LOST if saved_by else Reason.POD_LOST,
        message="" if saved_by else "the Job was deleted while the operator was away",
        created_at=now,
        finished_at=now,
        files=try_folder(folder, ticket.stage, number, saved_by) if saved_by else None,
    )
