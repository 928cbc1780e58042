"""Under Shared isolation the verdict is the solve Job's, and its Pod may go before the operator reads it."""

import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

from hack.testbed.catalogs import task
from hack.testbed.suites import write_files
from proctor.api.base import PLAN_VARIABLE
from proctor.api.report import Report, Stage, Usage
from proctor.controller.observed_state import ObservedState
from proctor.controller.run.job_outcome import job_outcome
from proctor.kube.jobs import Job
from proctor.kube.pods import Container, Pod
from tests.support.frontier_pod import plan_for

NOW = datetime(2026, 1, 1, tzinfo=UTC)
STAGE = """
import pathlib, runpy
from proctor.inside import paths
paths.STORAGE, paths.TERMINATION_LOG = pathlib.Path.cwd(), pathlib.Path("said")
runpy.run_module("proctor.steps", run_name="__main__")
"""


def test_the_verify_job_ends_at_stage_with_the_stored_verdict(tmp_path):
    stored = Report(outcome="Scored", reason="Graded", score=0.75)
    write_files(tmp_path, {"try/report.json": stored.to_json()})
    plan = plan_for(task("t"), "verify", submission={"folder": "try"})

    env = os.environ | {PLAN_VARIABLE: plan.to_json()}
    exit_code = subprocess.call([sys.executable, "-c", STAGE, "stage"], cwd=tmp_path, env=env)

    assert exit_code == 1  # so the kubelet starts no other container
    stage = Container(NOW, NOW, exit_code, "Error", (tmp_path / "said").read_text())
    pod = Pod("pod", "pod-uid", "job-uid", NOW, phase="Failed", containers={"stage": stage})
    assert (
        job_outcome(
            Job("job", "job-uid", NOW),
            Stage.VERIFY,
            ObservedState(NOW, pods={"job-uid": (pod,)}),
            timedelta(),
        ).but(found=None)
        == stored
    )


def test_stage_tells_what_lost_verify_tries_have_spent_as_far_as_they_stored_it(tmp_path):
    spent = Report(reason="Graded", usage=Usage(requests=2, output_tokens=90))
    write_files(tmp_path, {"whole/report.json": spent.to_json(), "cut/report.json": spent.to_json()[:20]})
    lost = {1: "absent", 2: "whole", 3: "cut"}
    plan = plan_for(task("t"), "verify", submission={"folder": "try"}, lost_tries=lost)

    env = os.environ | {PLAN_VARIABLE: plan.to_json()}
    subprocess.call([sys.executable, "-c", STAGE, "stage"], cwd=tmp_path, env=env)

    assert Report.model_validate_json((tmp_path / "said").read_text()).lost_usages == {2: spent.usage}
