from hack.testbed.catalogs import catalog
from proctor.api.attempt import AttemptKey
from proctor.controller.run.decide import decide
from proctor.kube.pods import Interruption, Pod
from tests.support.runs import NOW, job_of, observed, state_of


def test_a_second_pod_of_a_job_is_named_on_its_try_and_blamed_on_no_queue(bound_run):
    job = job_of("t0")
    first = Pod("first", "1", job.uid, NOW, phase="Failed", interruption=Interruption(NOW, "deleted"))
    pods = [first, Pod("second", "2", job.uid, NOW)]
    [retry] = decide(state_of(bound_run(), catalog(1)), observed([job], pods)).actions
    [ended] = retry.attempt.tries
    assert ended.reason == "Disrupted"
    assert "also got Pod second" in ended.message


def test_a_job_that_the_api_server_calls_invalid_ends_its_attempt_with_the_servers_words(bound_run):
    state = state_of(bound_run(), catalog(1))
    state.rejections[AttemptKey("t0", 1)] = "spec.priorityClassName: Invalid value"
    [action] = decide(state, observed()).actions
    assert (action.result.outcome, action.result.reason) == ("InfrastructureFailed", "JobRejected")
    assert action.result.message == "spec.priorityClassName: Invalid value"
