from dataclasses import replace

import pytest

from hack.testbed.catalogs import catalog, task
from proctor.api.report import Flag, Report, fault
from proctor.api.run import AttemptReview
from proctor.cli.continuation import continuing_spec
from proctor.errors import ProctorError
from tests.support.scripted_run import PlayedRun, goes_well
from tests.unit.controller.test_lineage import FORMATS, GRADED, SOLVED, disturbed, only

GAMED = Flag(reason="GraderMayBeGamed", evidence="it looks at the stack")
SEEN = Flag(reason="AnswersMayBeSeen", evidence="it read the solution")
NOT_RUN = Flag(reason="TestsMayNotHaveRun", evidence="a download failed")


def flagged(flag, stage="verify", is_shared=False):
    return only(stage, lambda attempt: goes_well(attempt, is_shared).but(flags=[flag]))


def reviewed(earlier, decision=None, suite=None, repeat=(), **named):
    review = [AttemptReview(**{"task": "t0"} | named, decision=decision, note="why")] if decision else []
    run = replace(earlier.run, spec=continuing_spec(earlier.run, repeat=repeat, review=review))
    return PlayedRun(run, suite or earlier.catalog, earlier=earlier)


def replayed(earlier, script=lambda attempt: None):
    agent = type(earlier.run.spec.agent).model_validate({"replay": {"run": earlier.run.owner.name}})
    run = replace(earlier.run, spec=earlier.run.spec.but(agent=agent, continue_from=None))
    return PlayedRun(run, earlier.catalog, script, earlier=earlier)


@pytest.mark.parametrize(("name", "policy"), FORMATS.items())
@pytest.mark.parametrize(("flag", "stage"), [(GAMED, "verify"), (SEEN, "solve")])
def test_a_flag_changes_no_number_and_only_a_review_makes_the_run_final(bound_run, name, policy, flag, stage):
    suite = catalog(2, format=name, metric_definition=policy)
    honest, first = PlayedRun(bound_run(), suite), PlayedRun(bound_run(), suite, flagged(flag, stage))
    ending = first.status.conditions[0]
    assert (first.status.metrics, first.results["t0", 1].flags) == (honest.status.metrics, [flag])
    assert (first.status.final, first.status.flags.unreviewed, ending.reason) == (False, 1, "Flagged")
    assert ending.message.endswith(f"{flag.evidence}. To finish it: `proctor review run -n evals`")
    assert "official" not in first.status.metric_labels.values()

    idle, sound = reviewed(first), reviewed(first, "Sound")
    assert (idle.work, idle.status.final) == ([], False)
    assert (sound.work, sound.status.final, sound.status.metrics) == ([], True, honest.status.metrics)
    assert (sound.status.flags.sound, sound.status.incidents) == (1, [])
    assert reviewed(sound).results["t0", 1].review.run == sound.run.owner.name


@pytest.mark.parametrize(
    ("name", "score", "metric"),
    [("FrontierChallenge", None, 50), ("Harbor", None, 0.5), ("FrontierEngineering", -1e18, -5e17)],
)
def test_a_void_attempt_counts_as_an_invalid_one_and_gets_no_second_try(bound_run, name, score, metric):
    def suite(seconds):
        return catalog([task("t0", seconds=seconds), "t1"], format=name, metric_definition=FORMATS[name])

    def script(attempt):
        if attempt.task == "t0" and attempt.stage == "verify":
            return disturbed(attempt).but(score=1, flags=[GAMED])
        return None

    void = reviewed(PlayedRun(bound_run(), suite(60), script), "Void")
    result = void.results["t0", 1]
    assert (void.work, void.status.final, void.status.metrics["score"]) == ([], True, metric)
    assert (result.score, result.reason, result.review.void_score) == (score, "Voided", 1)
    assert "1 attempt(s) were reviewed as void, and count as invalid" in void.departures
    later_runs = [reviewed(void, "Sound"), reviewed(void, suite=suite(61)), replayed(void)]
    for later in later_runs:
        assert "t0" not in dict(later.work)
        assert (later.status.final, later.status.metrics["score"]) == (True, metric)


def test_a_void_does_not_raise_a_negative_reward(bound_run):
    verdict = Report(outcome="Scored", reason="Graded", score=-3, flags=[GAMED])
    suite = catalog(1, format="Harbor", metric_definition=FORMATS["Harbor"])
    void = reviewed(PlayedRun(bound_run(), suite, only("verify", verdict)), "Void")
    for run in (void, reviewed(void), replayed(void)):
        assert (run.work, run.status.final, run.status.metrics["score"]) == ([], True, -3)
        assert (run.results["t0", 1].reason, run.status.flags.void) == ("Voided", 1)


def test_a_void_attempt_loses_its_named_rewards(bound_run):
    details = {"reward.speed": 1, "step.first": 1, "agentVersion": "1"}
    verdict = Report(outcome="Scored", reason="SeveralRewards", score=1, details=details)
    suite = catalog(1, format="Harbor", metric_definition=FORMATS["Harbor"])
    void = reviewed(PlayedRun(bound_run(), suite, only("verify", verdict)), "Void")
    assert void.results["t0", 1].details == {"agentVersion": "1"}


def test_a_review_does_not_cover_a_later_verdict_and_a_replay_does_not_wash_the_agents_flag(bound_run):
    sound = reviewed(PlayedRun(bound_run(), catalog(1), flagged(GAMED)), "Sound")
    assert replayed(sound, flagged(GAMED)).status.flags.unreviewed == 1
    assert replayed(PlayedRun(bound_run(), catalog(1), flagged(SEEN, "solve"))).results["t0", 1].flags == [
        SEEN
    ]


def test_the_flag_of_a_try_that_made_nothing_does_not_count(bound_run):
    played = PlayedRun(bound_run(), catalog(1), only("solve", fault("StartFailed", "").but(flags=[SEEN])))
    assert (played.status.final, played.results["t0", 1].tries[0].flags) == (True, [SEEN])


@pytest.mark.parametrize(
    ("isolation", "stage", "work"), [("Separate", "verify", GRADED), ("Shared", "solve", SOLVED[:1])]
)
def test_tests_that_may_not_have_run_are_repeated_only_on_request_and_on_record(
    bound_run, isolation, stage, work
):
    suite = catalog([task("t0", isolation=isolation), "t1"])
    first = PlayedRun(bound_run(), suite, flagged(NOT_RUN, stage, isolation == "Shared"))
    again = reviewed(first, repeat=["TestsMayNotHaveRun"])
    assert (reviewed(first).work, again.work, again.status.final) == ([], work, True)
    assert again.departures[0].endswith("again, after TestsMayNotHaveRun")


@pytest.mark.parametrize("named", [{"task": "T0"}, {"attempt": 2}])
def test_a_decision_on_an_attempt_that_does_not_exist_is_refused(bound_run, named):
    first = PlayedRun(bound_run(), catalog(1), flagged(GAMED))
    with pytest.raises(ProctorError, match=r"continueFrom.review\[0\]: .* is not one of the earlier run's"):
        reviewed(first, "Void", **named)


def test_a_shortened_report_keeps_its_flags():
    flags = [each.but(evidence="word " * 400) for each in (GAMED, SEEN, NOT_RUN)]
    fitted = Report(outcome="Scored", reason="Graded", score=1, flags=flags).fitted(400)
    assert [each.reason for each in fitted.flags] == [each.reason for each in flags]
