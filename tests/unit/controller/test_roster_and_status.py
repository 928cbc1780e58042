import json
from dataclasses import replace
from datetime import UTC, datetime
from uuid import uuid4

from hack.testbed.catalogs import catalog
from proctor.api.attempt import Attempt
from proctor.api.result import ResultSpec, Try
from proctor.controller.observed.scene import Scene
from proctor.controller.reconcile.roster import lost_jobs
from proctor.controller.reconcile.run import decide
from proctor.controller.reconcile.snapshot import Snapshot
from proctor.controller.reconcile.status import status_of
from proctor.controller.reconcile.tally import Tally
from proctor.kube.jobs import Job
from proctor.kube.pods import Interruption, Pod
from proctor.storage.layout import attempt_folder, try_folder

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def snapshot_of(run, suite, jobs=()):
    return Snapshot(run, suite, Tally({task.id: task for task in suite.tasks}, 1), Scene(NOW, jobs))


def last_possible_job(task):
    """Both stages have used all ten retries."""
    ticket = Attempt(task=task, number=1, stage="solve")
    for stage in ["solve"] * 11 + ["verify"] * 10:
        number = Attempt(**dict(ticket) | {"stage": stage}).try_number
        outcome = None if (stage, number) == ("solve", 11) else "InfrastructureFailed"
        files = try_folder(attempt_folder("run-uid", task, 1), stage, number, str(uuid4()))
        facts = {"job": "job", "reason": "Any", "created_at": NOW, "finished_at": NOW, "files": files}
        ticket = ticket.after(Try(stage=stage, number=number, outcome=outcome, **facts))
    return Job("job", str(uuid4()), NOW, attempt=Attempt(**dict(ticket) | {"stage": "verify"}))


def test_a_window_of_100_at_its_worst_fits_32_kib_and_brings_back_every_try_and_submission(bound_run):
    suite = catalog([f"{number}{'x' * 150}" for number in range(100)])
    jobs = [last_possible_job(task.id) for task in suite.tasks]
    before = snapshot_of(bound_run(parallelism=100), suite, jobs)
    status = status_of(before, decide(before), [])
    assert len(json.dumps(status.to_dict())) < 32 << 10

    def story(job):
        tries = [(past.stage, past.number, past.outcome) for past in job.attempt.tries]
        return job.uid, job.attempt.key, job.attempt.try_number, job.attempt.solved.files, tries

    after = snapshot_of(replace(before.run, status=status), suite)
    assert list(map(story, lost_jobs(after))) == list(map(story, jobs))
    assert not list(lost_jobs(replace(after, scene=before.scene)))


def test_a_sum_past_the_largest_float_ends_the_run_with_a_reason(bound_run):
    snapshot = snapshot_of(bound_run(), catalog(2))
    for task in ("t0", "t1"):
        snapshot.tally.add(ResultSpec(task=task, attempt=1, outcome="Scored", reason="Graded", score=1e308))
    status = status_of(snapshot, decide(snapshot), [])
    assert (status.phase, status.final, status.metrics) == ("Failed", False, {})
    assert "too large" in status.conditions[0].message


def test_a_second_pod_of_a_job_is_named_on_its_try_and_blamed_on_no_queue(bound_run):
    job = Job("job", "uid", NOW, attempt=Attempt(task="t0", number=1, stage="solve"))
    first = Pod("first", "1", "uid", NOW, phase="Failed", interruption=Interruption(NOW, "deleted"))
    scene = Scene(NOW, [job], {"uid": [first, Pod("second", "2", "uid", NOW)]})
    [retry] = decide(replace(snapshot_of(bound_run(), catalog(1)), scene=scene)).actions
    [ended] = retry.ticket.tries
    assert ended.reason == "Disrupted"
    assert "also got Pod second" in ended.message
