import json

import pytest

from hack.testbed.suites import MINIMAL, SuiteTask, index_suite, write_files, write_suite
from proctor.inside import paths
from proctor.steps.inspection import inspect
from tests.support.frontier_pod import plan_for, pod_in


@pytest.mark.parametrize(("cause", "interrupted"), [("Terminated", True), ("Killed", None)])
def test_a_stopped_agents_report_says_so_and_still_earns_no_try(tmp_path, cause, interrupted):
    [task] = index_suite(write_suite(tmp_path / "suite", [SuiteTask("a", tests=MINIMAL)])).tasks
    write_files(tmp_path / "logs", {paths.ENDING.name: json.dumps({"cause": cause})})
    plan = plan_for(task, "solve", agent={"command": {"argv": ["solve"]}})
    report = inspect(plan, pod_in(tmp_path / "pod"), tmp_path / "logs", None).report
    assert (report.outcome, report.reason, report.interrupted) == (None, "AgentCrashed", interrupted)
