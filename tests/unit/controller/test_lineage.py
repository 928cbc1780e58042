from dataclasses import replace

import pytest

from hack.testbed.catalogs import catalog, task
from proctor.api.result import ResultSpec, Try
from proctor.controller.run.lineage import EarlierRun, descend, remaining_work
from proctor.errors import ProctorError
from tests.support.runs import NOW

INFRASTRUCTURE = "InfrastructureFailed"


def result(outcome, reason, saved):
    """`saved`: a solve Job had saved its submission first."""
    facts = {"number": 1, "job": "job", "created_at": NOW, "finished_at": NOW}
    tries = [Try(stage="solve", reason="AgentFinished", **facts)] if saved else []
    tries.append(Try(stage="verify" if saved else "solve", outcome=outcome, reason=reason, **facts))
    return ResultSpec(task="t", attempt=1, outcome=outcome, reason=reason, tries=tries)


@pytest.mark.parametrize(
    ("outcome", "reason", "saved", "continued", "replayed"),
    [
        ("Scored", "Graded", True, None, "verify"),
        ("Scored", "Graded", False, None, None),
        ("AgentFailed", "SubmissionTooLarge", False, None, None),
        ("AgentFailed", "NoProgram", True, None, None),
        ("AgentFailed", "LimitExceeded", False, None, None),
        ("VerifierFailed", "NoReward", True, "verify", "verify"),
        ("VerifierFailed", "NoReward", False, None, None),
        ("VerifierFailed", "LimitExceeded", False, None, None),
        (INFRASTRUCTURE, "Disrupted", True, "verify", "verify"),
        (INFRASTRUCTURE, "Disrupted", False, "solve", None),
        (INFRASTRUCTURE, "SubmissionMissing", True, "solve", None),
        ("Cancelled", "Cancelled", True, "verify", "verify"),
        ("Cancelled", "Cancelled", False, "solve", None),
    ],
)
def test_only_what_is_left_is_done_and_no_agent_gets_a_second_attempt(
    outcome, reason, saved, continued, replayed
):
    stages = [remaining_work(result(outcome, reason, saved), replay) for replay in (False, True)]
    assert [attempt and attempt.stage for attempt in stages] == [continued, replayed]


@pytest.fixture
def continue_on(bound_run):
    def bind(suite):
        selection = {"ids": ["t0", "t1"]}
        first = bound_run(tasks=selection)
        earlier = EarlierRun(replace(first, owner=replace(first.owner, name="first")), catalog(3))
        run = bound_run(tasks=selection, continueFrom={"run": "first"})
        binding = run.binding.model_copy(update={"catalog_digest": "sha256:" + "1" * 64})
        return descend(run.spec, binding, suite, earlier)

    return bind


def test_a_new_catalog_is_no_obstacle_while_the_selected_tasks_are_the_same(continue_on):
    suite = catalog(["t0", "t1", task("t2", image="mended:2"), "new"], revisions={"tasks": "later"})
    assert [ancestor.name for ancestor in continue_on(suite).lineage] == ["first"]


@pytest.mark.parametrize(
    ("suite", "words"),
    [
        (catalog(["t0", task("t1", verifier="sha256:" + "2" * 64)]), "task t1"),
        (catalog([task("t0", seconds=5), "t1"]), "task t0"),
        (catalog(2, metric_definition="another"), "scoring policy"),
        (catalog(2, details={"podium": "another"}), "scoring policy"),
        (catalog(2, judge={"model": "another", "repeats": 3}), "official judge"),
    ],
)
def test_what_has_changed_in_the_catalog_is_named(continue_on, suite, words):
    with pytest.raises(ProctorError, match=rf"in: catalog \({words}\);"):
        continue_on(suite)
