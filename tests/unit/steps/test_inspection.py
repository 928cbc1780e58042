"""What `collect` reports when it trips over what a task left."""

import pytest

from hack.testbed.suites import MINIMAL, SuiteTask, index_suite, write_files, write_suite
from proctor.agents import command
from proctor.api.ledger import Ledger, Outage
from proctor.benchmarks.frontier_challenge import verify
from proctor.inside import paths
from proctor.steps.inspection import inspect
from tests.support.frontier_pod import plan_for, pod_in

AGENT = {"command": {"argv": ["solve"]}}
DOWN = Ledger(outage=Outage(cause="Unavailable", message="503"))


def trip(*_):
    raise RecursionError


@pytest.fixture
def task(tmp_path):
    return index_suite(write_suite(tmp_path / "suite", [SuiteTask("a", tests=MINIMAL)])).tasks[0]


@pytest.fixture
def ends_as(tmp_path):
    pod = pod_in(tmp_path / "pod")
    write_files(pod.tools, {f"{paths.HANDOVER.name}/{paths.LAUNCH.name}": "{}"})
    write_files(tmp_path / "logs", {paths.ENDING.name: '{"cause": "Exited", "exit_code": 0}'})

    def ends_as(plan, ledger=None, judge_ledger=None):
        report = inspect(plan, pod, tmp_path / "logs", ledger, judge_ledger).report
        return report.outcome, report.reason

    return ends_as


def test_unreadable_logs_are_the_agents_fault_unless_its_model_was_down(task, ends_as, monkeypatch):
    monkeypatch.setattr(command, "describe", trip)
    plan = plan_for(task, "solve", agent=AGENT)
    assert ends_as(plan) == ("AgentFailed", "CollectFailed")
    assert ends_as(plan, DOWN) == ("InfrastructureFailed", "ModelUnavailable")


def test_an_unreadable_verdict_is_the_verifiers_fault_unless_its_judge_was_down(task, ends_as, monkeypatch):
    monkeypatch.setattr(verify, "grade", trip)
    separate = plan_for(task, "verify")
    shared = plan_for(task, "solve", agent=AGENT, grading=separate)
    assert ends_as(separate) == ends_as(shared) == ("VerifierFailed", "CollectFailed")
    outage = ("InfrastructureFailed", "JudgeUnavailable")
    assert ends_as(separate, DOWN) == ends_as(shared, judge_ledger=DOWN) == outage
