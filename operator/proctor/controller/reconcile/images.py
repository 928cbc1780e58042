"""Holding a run on a missing or unfit image, so that its tasks are not burnt one after another.

The waiting attempts are their own probes. A fault that may be one task's alone gets the usual retries.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from proctor.api.attempt import IMAGE_FAULTS, AttemptKey, Hold
from proctor.api.report import Stage
from proctor.api.result import Try
from proctor.controller.reconcile.attempts import Flight
from proctor.controller.reconcile.snapshot import Snapshot
from proctor.controller.reconcile.waiting import Wait
from proctor.reasons import Reason

PAUSE = timedelta(seconds=60)  # between the tries of a held attempt
_TELLING_TASKS = 3  # this many with bad images of their own, and none with a good one, point to the set-up


def image_holds(snapshot: Snapshot, flying: Mapping[AttemptKey, Flight]) -> dict[AttemptKey, Hold]:
    """The attempts that wait, without limit, for an image that had not yet worked in this run."""
    tally, holds = snapshot.tally, {}
    faults = {key: fault for key, flight in flying.items() if (fault := _fault(flight))}
    widespread = len(tally.lost_to_images | {key.task for key in faults}) >= _TELLING_TASKS
    for key, fault in faults.items():
        flight = flying[key]
        stage, ended = flight.ticket.stage, flight.ended
        image = tally.tasks[key.task].image_at(stage)
        # As of the fault: when the image appears, the attempts that waited for it are all let go unharmed.
        as_of = ended.finished_at if ended else snapshot.scene.now
        working = {name for name, start in _starts(snapshot, flying, stage) if start <= as_of}
        if image not in working and (tally.image_users[stage, image] > 1 or (widespread and not working)):
            message = f"{key.task} cannot start in image {image}: {fault.message}"
            holds[key] = Hold(stage=stage, reason=fault.reason, message=message, job=flight.job.name)
    return holds


def _fault(flight: Flight) -> Try | Wait | None:
    latest = flight.ended or flight.wait
    if latest and latest.reason == Reason.STARTING and flight.ticket.tries:
        latest = flight.ticket.tries[-1]  # until the new try shows otherwise
    return latest if latest and latest.reason in IMAGE_FAULTS else None


def _starts(
    snapshot: Snapshot, flying: Mapping[AttemptKey, Flight], stage: Stage
) -> Iterator[tuple[str, datetime]]:
    """The images in which an agent or verifier has started, and when."""
    tally = snapshot.tally
    yield from (
        (image, start) for (its_stage, image), start in tally.first_starts.items() if its_stage is stage
    )
    for key, flight in flying.items():
        starts = [past.started_at for past in flight.ticket.tries if past.stage is stage]
        if flight.ticket.stage is stage and (pod := snapshot.scene.pod(flight.job)):
            starts.append(pod.container("task").started_at)
        yield from ((tally.tasks[key.task].image_at(stage), start) for start in starts if start)
