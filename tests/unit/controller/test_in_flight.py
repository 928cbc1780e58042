import json
from dataclasses import replace
from uuid import uuid4

from hack.testbed.catalogs import catalog
from proctor.api.attempt import Attempt
from proctor.api.report import Stage
from proctor.api.result import Try
from proctor.controller.run.decide import StartJob, decide
from proctor.controller.run.in_flight import lost_attempts
from proctor.controller.run.status import status_of
from proctor.kube.jobs import Job
from proctor.storage.layout import attempt_folder, try_folder
from tests.support.runs import NOW, observed, state_of


def last_possible_job(task):
    """Both stages have used all ten retries."""
    attempt = Attempt(task=task, number=1)
    for stage in [Stage.SOLVE] * 11 + [Stage.VERIFY] * 10:
        number = attempt.at(stage).try_number
        outcome = None if (stage, number) == ("solve", 11) else "InfrastructureFailed"
        files = try_folder(attempt_folder("run-uid", task, 1), stage, number, str(uuid4()))
        facts = {"job": "job", "reason": "Any", "created_at": NOW, "finished_at": NOW, "files": files}
        attempt = attempt.after(Try(stage=stage, number=number, outcome=outcome, **facts))
    return Job("job", str(uuid4()), NOW, attempt=attempt.at(Stage.VERIFY))


def test_a_window_of_100_at_its_worst_fits_32_kib_and_brings_back_every_try_and_submission(bound_run):
    suite = catalog([f"{number}{'x' * 150}" for number in range(100)])
    jobs = [last_possible_job(task.id) for task in suite.tasks]
    before = state_of(bound_run(parallelism=100), suite)
    status = status_of(before, decide(before, observed(jobs)), NOW)
    assert len(json.dumps(status.to_dict())) < 32 << 10

    def story(tries):
        return [(past.stage, past.number, past.outcome) for past in tries]

    after = state_of(replace(before.run, status=status), suite)
    lost = lost_attempts(after, observed())
    for job in jobs:
        attempt = lost[job.attempt.key]
        assert (attempt.job_uid, attempt.solved.files) == (job.uid, job.attempt.solved.files)
        assert story(attempt.tries) == [*story(job.attempt.tries), ("verify", 11, "InfrastructureFailed")]
    assert not lost_attempts(after, observed(jobs))


def test_the_entry_of_an_earlier_release_leads_to_grading_what_the_lost_job_saved(bound_run):
    run = bound_run()
    status = run.status.model_copy(update={"in_flight": {"0/1": "solve-1 solve-2-0a1b2c3d-4e5f-6789"}})
    state = state_of(replace(run, status=status), catalog(1))
    state.lost = lost_attempts(state, observed())
    [action] = decide(state, observed()).actions
    assert isinstance(action, StartJob)
    assert [past.reason for past in action.attempt.tries] == ["PodLost", "ReportLost"]
    assert (action.attempt.stage, action.attempt.solved.files) == (
        "verify",
        "runs/run-uid/t0/attempt-1/solve-2-0a1b2c3d",
    )
