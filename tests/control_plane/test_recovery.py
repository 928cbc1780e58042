"""Runs that build on an earlier one."""

from hack.testbed.catalogs import catalog, task
from hack.testbed.kube import headline
from hack.testbed.kubelet import fault, succeed
from proctor.api.report import Report
from proctor.kube.client import RUNS

JUDGE = {"baseURL": "http://127.0.0.1:9/v1"}


def test_97_tasks_with_five_infrastructure_failures_are_finished_by_five_agents(site):
    lost = {"t3", "t20", "t41", "t77", "t96"}

    def script(pod):
        unlucky = pod.run == "first" and pod.task in lost
        pod.fail_step("stage", fault("StartFailed")) if unlucky else succeed(
            pod, 0.5 if pod.run == "first" else 1
        )

    site.kubelet.script = script
    site.add_benchmark(catalog(97))
    site.run("first", parallelism=30, retries={"limit": 0})
    site.run("second", continueFrom={"run": "first"})
    first, second = site.await_end("first"), site.await_end("second")

    assert (first["final"], first["tasks"]["infrastructureFailed"]) == (False, 5)
    assert {pod.task for pod in site.kubelet.pods("solve", run="second")} == lost
    assert len(site.kubelet.pods(run="second")) == 10
    assert (second["final"], second["tasks"]["scored"], second["scope"]["subset"]) == (True, 97, False)
    assert second["metrics"]["score"] == (92 * 0.5 + 5) / 97 * 100
    assert second["binding"]["lineage"][0]["uid"] == site.get(RUNS, "first")["metadata"]["uid"]
    results = site.results("second")
    assert {name for name, result in results.items() if "inheritedFrom" not in result} == lost


def test_stored_submissions_are_graded_and_never_solved_again(site):
    endings = {
        "ungraded": ("verify", Report(outcome="VerifierFailed", reason="RewardMissing")),
        "interrupted": ("verify", fault("StartFailed")),
        "hopeless": ("solve", Report(outcome="AgentFailed", reason="SubmissionTooLarge")),
    }

    def script(pod):
        role, report = endings.get(pod.task, (None, None))
        pod.finish(report) if (pod.run, pod.role) == ("first", role) else succeed(pod)

    site.kubelet.script = script
    site.add_benchmark(catalog([task("fine", needs_judge=True), *endings]), verifiers={"judge": JUDGE})
    site.run("first", retries={"limit": 0}, timeouts={"agentSeconds": 5})
    site.run("second", continueFrom={"run": "first"})
    site.run("replay", agent={"replay": {"run": "second"}}, judge=JUDGE | {"model": "another"})
    second, replay = site.await_end("second"), site.await_end("replay")

    def graded(run):
        assert not site.kubelet.pods("solve", run=run)
        return {pod.task: pod.plan["submission"]["folder"] for pod in site.kubelet.pods("verify", run=run)}

    saved = {pod.task: pod.plan["submission"]["folder"] for pod in site.kubelet.pods("verify", run="first")}
    assert graded("second") == {name: saved[name] for name in ("ungraded", "interrupted")}
    assert graded("replay") == saved
    assert (
        (second["tasks"]["scored"], second["tasks"]["agentFailed"])
        == (3, 1)
        == (replay["tasks"]["scored"], 1)
    )
    assert [departure["message"][:23] for departure in second["departures"]] == ["in first: the agent has"]
    assert {departure["type"] for departure in replay["departures"]} == {"Judge", "Replay", "Limits"}


def test_a_run_that_differs_is_refused(site):
    model = {"name": "m", "baseURL": "http://127.0.0.1:9/v1"}
    site.add_benchmark(catalog(2))
    site.add_benchmark(catalog(["t0", task("t1", seconds=5)]), name="other")
    site.run("first", model=model)
    differences = {
        "agent": {"agent": {"baseline": "Untouched"}},
        "model": {"model": model | {"name": "better"}},
        "tasks": {"tasks": {"ids": ["t0"]}},
        "catalog": {"benchmark": "other"},
    }
    for name, spec in differences.items():
        site.run(name, **{"model": model, "continueFrom": {"run": "first"}} | spec)
    for name in differences:
        reason, message = headline(site.await_end(name))
        assert (reason, f"in: {name}" in message) == ("EarlierRunDiffers", True)
        assert not site.kubelet.pods(run=name)
