"""Work that was made elsewhere, graded in each format."""

import pytest

from hack.testbed import checkouts
from hack.testbed.kube import resource
from hack.testbed.suites import SuiteTask, write_files
from tests.support import command_line, harbor_tasks

pytestmark = pytest.mark.xdist_group("submissions")


def start(site, name, format, work, **spec):
    places = {"source": site.volume(f"{name}/tasks"), "storage": site.volume("storage")}
    spec |= {"format": format, "images": {"default": "python:3.12-slim"}} | places
    write_files(site.folder / name / "work", work)
    site.apply(resource("Benchmark", name, spec))
    site.start_run(name, name, agent={"submissions": site.volume(f"{name}/work")}, pod=site.SMALL_REQUESTS)


@pytest.fixture(scope="module")
def site(module_site):
    site = module_site
    checkouts.write_task(site.folder / "archive/tasks", proctor="memoryMi: 256")
    start(site, "archive", "FrontierEngineering", {"Demo_task/best_program.py": "SCORE = 7"})

    test = f'[ "$(cat /app/answer.txt /logs/artifacts/note)" = 42ok ] && echo 1 > {harbor_tasks.REWARD}'
    harbor_tasks.write_task(site.folder / "harbor/tasks/answer", 'artifacts = ["/app/answer.txt"]', test)
    work = {"answer/app/answer.txt": "42", "answer/note": "ok"}
    start(site, "harbor", "Harbor", work, verifiers={"isolation": "Separate"})

    site.apply_suite("suite", [SuiteTask("right"), SuiteTask("absent")])
    (site.folder / "work").mkdir()
    site.start_run("late", "suite", agent={"submissions": site.volume("work")})
    return site


def test_an_archived_program_is_graded_beside_the_shipped_one(site):
    status, result = site.await_end("archive"), site.results("archive")["Demo/task"]
    assert (status["final"], result["score"], result["details"]["baselineScore"]) == (True, 7, -5)
    assert "Submissions" in {departure["type"] for departure in status["departures"]}
    assert not site.jobs("archive", "fetch")


def test_declared_artifacts_go_to_their_paths_and_an_export_is_a_source_too(site):
    assert site.await_end("harbor")["metrics"]["score"] == 1
    cluster = ("--kubeconfig", site.kubeconfig, "-n", site.namespace)
    assert command_line.proctor(*cluster, "export", "harbor", site.folder / "out").returncode == 0
    site.start_run("again", "harbor", agent={"submissions": site.volume("out")}, pod=site.SMALL_REQUESTS)
    status = site.await_end("again")
    assert (status["metrics"]["score"], "match no task" in str(status["departures"])) == (1, False)


def test_a_run_waits_for_its_source_and_missing_work_is_no_silent_zero(site):
    assert "it has nothing" in site.await_reason("late", "SubmissionsUnfit")
    write_files(site.folder / "later", {"right/answer.txt": "42", "absnet/answer.txt": "42"})
    (site.folder / "later").replace(site.folder / "work")
    status, results = site.await_end("late"), site.results("late")
    assert (results["right"]["score"], results["absent"]["reason"]) == (1, "NoSubmission")
    assert (results["absent"]["outcome"], status["final"]) == ("AgentFailed", False)
    assert "match no task: absnet" in str(status["departures"])
