from dataclasses import replace

import pytest

from hack.testbed.catalogs import catalog
from proctor.api.report import Report, Stage
from proctor.api.result import ResultSpec, Try
from proctor.controller.run.decide import decide
from proctor.controller.run.status import status_of
from proctor.errors import NotYetError
from tests.support.runs import NOW, observed, state_of
from tests.support.scripted_run import PlayedRun


def test_a_sum_past_the_largest_float_ends_the_run_with_a_reason(bound_run):
    state = state_of(bound_run(), catalog(2))
    for task in ("t0", "t1"):
        state.add(ResultSpec(task=task, attempt=1, outcome="Scored", reason="Graded", score=1e308))
    status = status_of(state, decide(state, observed()), NOW)
    assert (status.phase, status.final, status.metrics) == ("Failed", False, {})
    assert "too large" in status.conditions[0].message


def test_a_run_in_which_every_agent_crashed_says_so_beside_its_score(bound_run):
    crashed = Report(reason="AgentCrashed", message="status 1", usage={"requests": 9, "errors": 2})
    status = PlayedRun(bound_run(), catalog(4), lambda attempt: attempt.stage == "solve" and crashed).status
    assert (status.final, status.incident_summary) == (True, "4 crashed, 4 with provider errors")
    assert [(each.task, each.message) for each in status.incidents] == [
        ("t0", "status 1"),
        ("t0", "2 of 9 requests failed, and it waited 0 s"),
    ]
    assert "proctor logs run TASK" in status.incidents[0].next_step


@pytest.mark.parametrize(("first_fair", "ending"), [("none", "StoppedEarly"), ("t2", "Disturbed")])
def test_a_run_whose_first_three_attempts_are_disturbed_cancels_the_rest(bound_run, first_fair, ending):
    def script(attempt):
        return attempt.task != first_fair and Report(
            outcome="AgentFailed", reason="AgentSetupFailed", message="npm"
        )

    played = PlayedRun(bound_run(parallelism=1), catalog(9), script)
    condition = played.status.conditions[0]
    assert (played.status.phase, condition.reason) == ("Failed", ending)
    assert "t0: AgentSetupFailed: npm" in condition.message
    assert len({task for task, _ in played.work}) == (3 if ending == "StoppedEarly" else 9)


def test_a_later_attempt_without_a_verdict_is_not_final(bound_run):
    failed = Report(outcome="VerifierFailed", reason="NoReward")
    status = PlayedRun(
        bound_run(attempts=2), catalog(1), lambda at: (at.number, at.stage) == (2, "verify") and failed
    ).status
    assert (status.final, status.metrics["score"], status.counts["ungradedAttempt2"]) == (False, 100, 1)


def test_the_bound_policy_scores_a_run_and_no_other_stands_in(bound_run):
    run = bound_run()
    state = state_of(
        replace(run, status=run.status.but(binding=run.binding.but(metric_definition="gone"))), catalog(1)
    )
    with pytest.raises(NotYetError, match="no scoring policy gone"):
        status_of(state, decide(state, observed()), NOW)


def test_an_image_that_changes_between_two_jobs_is_a_departure(bound_run):
    state, times = (
        state_of(bound_run(), catalog(1)),
        dict.fromkeys(["created_at", "started_at", "finished_at"], NOW),
    )
    tries = [Try(stage=s, number=1, job=s, reason="Graded", image_id=f"i@sha256:{s}", **times) for s in Stage]
    state.add(ResultSpec(task="t0", attempt=1, outcome="Scored", reason="Graded", score=1, tries=tries))
    assert [each.type for each in status_of(state, decide(state, observed()), NOW).departures] == [
        "ImageChanged"
    ]
