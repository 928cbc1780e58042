"""Runs that build on an earlier one."""

from hack.testbed.catalogs import catalog, task
from hack.testbed.kube import headline
from hack.testbed.kubelet import SAVED, fault, scored, succeed, terminated
from proctor.api.report import Disturbance, Report, Usage
from proctor.kube.client import RUNS
from tests.support import command_line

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
    assert graded("replay") == {"fine": saved["fine"]}  # the only one with a judge
    assert (
        (second["tasks"]["scored"], second["tasks"]["agentFailed"])
        == (3, 1)
        == (replay["tasks"]["scored"], 1)
    )
    assert [departure["message"][:23] for departure in second["departures"]] == [
        "in first: the agent has",
        "1 attempt(s) were grade",
        "1 attempt(s) stand as t",
        "4 attempt(s) have work ",
    ]
    assert {departure["type"] for departure in replay["departures"]} == {
        "Judge",
        "Replay",
        "Limits",
        "Accepted",
        "Repeated",
    }


def test_a_run_that_differs_is_refused(site):
    model = {"name": "m", "baseURL": "http://127.0.0.1:9/v1"}
    site.add_benchmark(catalog(2))
    site.add_benchmark(catalog([task("t0", seconds=5), task("t1", seconds=5)]), name="other")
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


def test_a_mended_task_is_finished_by_the_command_that_the_run_prints(site):
    def script(pod):
        pod.wait("task", "ErrImagePull", "not found") if pod.container("task")[
            "image"
        ] == "typo" else succeed(pod)

    def proctor(*arguments):
        return command_line.proctor("--kubeconfig", site.kubeconfig, *arguments)

    site.kubelet.script = script
    site.add_benchmark(catalog(["sound", task("misspelt", image="typo")]))
    site.run("first")
    site.await_status("first", lambda status: status.get("tasks", {}).get("scored") == 1)
    site.patch(RUNS, "first", {"spec": {"cancel": True}})
    command = headline(site.await_end("first"))[1].rpartition("`proctor ")[2].rstrip("`").split()
    site.add_benchmark(catalog(["sound", "misspelt"]), images={"default": "mended"})

    assert "--accept takes one of" in proctor(*command, "--accept", "Cancelled").stderr
    assert "not to both" in proctor(*command, "--accept", "NoReward", "--repeat", "NoReward").stderr
    assert "first-continued continues first" in proctor(*command).stdout
    assert "already continues first" in proctor(*command).stderr
    status = site.await_end("first-continued")
    assert (status["final"], status["departures"]) == (True, [])
    assert {pod.task for pod in site.kubelet.pods(run="first-continued")} == {"misspelt"}
    assert "is final" in proctor("-n", site.namespace, "continue", "first-continued").stderr


def test_what_a_lost_verify_pod_has_spent_is_put_on_record_by_the_next(site):
    def script(pod):
        if pod.role == "solve":
            return succeed(pod)
        if pod.number == 1:
            return pod.finish(None)
        usages = {number: Usage(requests=7) for number in pod.plan["lostTries"]}
        staged = terminated(message=Report(reason="StepDone", lost_usages=usages).to_json())
        verdict = terminated(message=scored(1).but(usage=Usage(requests=2)).to_json())
        return pod.write("Succeeded", {"stage": staged, "collect": verdict, "task": terminated()})

    site.kubelet.script = script
    site.add_benchmark(catalog(1))
    site.run()
    status, (_, lost, _) = site.await_end("run"), site.results("run")["t0"]["tries"]
    assert (lost["reason"], lost["usage"]["requests"], status["judgeUsage"]["requests"]) == ("PodLost", 7, 9)


def test_a_report_that_is_found_in_the_storage_brings_its_tokens_and_its_disturbance(site):
    disturbance = {"stage": "solve", "reason": "LastRequestFailed", "message": "529"}
    stored = SAVED.but(usage=Usage(requests=7), disturbance=Disturbance(**disturbance))

    def script(pod):
        if pod.role == "solve":
            return pod.finish(None)
        found = terminated(message=Report(reason="StepDone", found=stored).to_json())
        verdict = terminated(message=scored(0).to_json())
        return pod.write("Succeeded", {"stage": found, "collect": verdict, "task": terminated()})

    site.kubelet.script = script
    site.add_benchmark(catalog(1))
    site.run()
    status, result = site.await_end("run"), site.results("run")["t0"]
    assert (status["final"], result["disturbance"], result["usage"]["requests"]) == (False, disturbance, 7)
