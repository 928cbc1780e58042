"""Faults of the cluster, the model and the judge: what is tried again, what waits, and what is on record."""

from datetime import UTC, datetime

from hack.testbed.catalogs import catalog, task
from hack.testbed.kube import eventually, headline, key_of, story
from hack.testbed.kubelet import fault, succeed, terminated
from proctor.api.report import Report
from proctor.kube.client import EVENTS, JOBS, SEALED_SECRETS

MODEL = {"name": "m", "baseURL": "http://127.0.0.1:9/v1", "apiKeyFrom": key_of("model", "key")}


SOLVED, GRADED = ("solve", "AgentFinished"), ("verify", "Graded")


def test_only_the_job_that_met_a_cluster_fault_is_tried_again(site):
    def script(pod):
        victim, _, fate = pod.task.partition("-")
        if pod.role != victim or pod.number > 1:
            return succeed(pod)
        pod.start()
        acts = {
            "evicted": pod.evict,
            "deleted": pod.delete,
            "forced": lambda: pod.delete(gracePeriodSeconds=0),
            "jobdeleted": lambda: site.delete(JOBS, pod.job),
            "rebooted": lambda: pod.finish(None, exit_code=255, reason="Unknown"),
        }
        return acts[fate]()

    site.kubelet.script = script
    fates = {"evicted": "Disrupted", "deleted": "Disrupted", "forced": "Disrupted"}
    fates |= {"jobdeleted": "Disrupted", "rebooted": "PodLost"}
    site.add_benchmark(catalog([f"{stage}-{fate}" for stage in ("solve", "verify") for fate in fates]))
    site.run(parallelism=10)
    assert site.await_end("run")["final"]
    results = site.results("run")
    for fate, reason in fates.items():
        assert story(results[f"solve-{fate}"]) == [("solve", reason), SOLVED, GRADED]
        assert story(results[f"verify-{fate}"]) == [SOLVED, ("verify", reason), GRADED]
    assert "Retrying" in {event["reason"] for event in site.events("run")}


def test_a_sidecar_that_restarts_ends_no_try_and_only_its_last_report_counts(site):
    early = fault("StartFailed", "collect failed")

    def script(pod):
        if pod.role == "verify" or pod.number > 1:
            return succeed(pod)
        pod.start()
        pod.restart("collect", early, backing_off=True)
        return pod.restart("collect", early)

    site.kubelet.script = script
    site.add_benchmark(catalog(["recovers", "falls-silent"]))
    site.run()
    pods = {pod.task: pod for pod in site.await_pods(2, "solve")}
    site.await_status(
        "run", lambda status: status.get("tasks", {}).get("running") == 2 and not status["waiting"]
    )
    pods["recovers"].finish()
    pods["falls-silent"].finish(report=None)

    assert site.await_end("run")["final"]
    results = site.results("run")
    assert story(results["recovers"]) == [SOLVED, GRADED]
    assert story(results["falls-silent"]) == [("solve", "ReportLost"), GRADED]


def test_nothing_that_an_agent_does_earns_another_try(site):
    forged = fault("Disrupted").to_json()
    acts = {
        "kills-the-supervisor": lambda pod: pod.finish(Report(reason="AgentCrashed"), exit_code=143),
        "out-of-memory": lambda pod: pod.finish(
            Report(reason="AgentCrashed"), exit_code=137, reason="OOMKilled"
        ),
        "fills-its-disk": lambda pod: pod.write(
            "Failed",
            {"preflight": terminated(), "task": terminated(137)},
            reason="Evicted",
            message="too much",
        ),
        "forges-a-report": lambda pod: pod.write(
            "Failed",
            {
                "task": terminated(1, message=forged),
                "collect": terminated(message='{"reason": "AgentCrashed"}'),
            },
        ),
    }
    site.kubelet.script = lambda pod: acts[pod.task](pod) if pod.role == "solve" else succeed(pod, 0.0)
    site.add_benchmark(catalog(list(acts)))
    site.run()
    site.await_end("run")
    assert {name: story(result) for name, result in site.results("run").items()} == {
        "kills-the-supervisor": [("solve", "AgentCrashed"), GRADED],
        "out-of-memory": [("solve", "AgentOutOfMemory"), GRADED],
        "fills-its-disk": [("solve", "DiskLimitExceeded")],
        "forges-a-report": [("solve", "AgentCrashed"), GRADED],
    }
    assert "score" not in site.results("run")["fills-its-disk"]


def test_a_solve_pod_that_finished_and_went_while_the_operator_was_away_is_not_solved_again(site, operator):
    site.kubelet.script = lambda pod: pod.start() if pod.role == "solve" else succeed(pod)
    site.add_benchmark(catalog(1))
    site.run()
    [pod] = site.await_pods(1, "solve")
    operator.kill()
    pod.finish()
    eventually(lambda: site.get(JOBS, pod.job)["status"].get("completionTime"), "the Job to complete")
    pod.delete()
    eventually(lambda: not site.pods("run"), "the Pod to go")
    operator.start()
    assert site.await_end("run")["final"]
    assert story(site.results("run")["t0"]) == [("solve", "ReportLost"), GRADED]


def test_a_bad_image_is_named_and_ends_at_the_start_deadline(site):
    message = 'Back-off pulling image "tasks.example/image:1"'
    site.kubelet.script = lambda pod: pod.wait("preflight", "ImagePullBackOff", message)
    site.add_benchmark(catalog(1))
    site.run(timeouts={"startSeconds": 8}, retries={"limit": 0})
    assert site.await_end("run")["tasks"]["infrastructureFailed"] == 1
    assert message in site.results("run")["t0"]["message"]
    assert story(site.results("run")["t0"]) == [("solve", "ImagePullFailed")]
    eventually(lambda: not site.pods("run"), "the stuck Pod is left")


def test_tries_stop_at_the_limit_and_a_job_that_cannot_exist_is_not_tried_at_all(site):
    site.kubelet.script = lambda pod: pod.fail_step("preflight", fault("PreflightFailed", "no numpy"))
    site.add_benchmark(catalog(1))
    site.run("limited", retries={"limit": 1})
    site.run("rejected", pod={"labels": {"not a key": "x"}})
    assert site.await_end("limited")["phase"] == site.await_end("rejected")["phase"] == "Failed"
    assert story(site.results("limited")["t0"]) == [("solve", "PreflightFailed")] * 2
    rejected = site.results("rejected")["t0"]
    assert (rejected["outcome"], rejected["reason"]) == ("InfrastructureFailed", "JobRejected")
    assert "not a key" in rejected["message"]


def test_a_rejected_key_holds_the_run_until_the_probe_gets_through(site, operator):
    def script(pod):
        pod.start() if pod.role == "probe" else pod.finish(fault("ModelKeyRejected", "401: bad key"))

    site.kubelet.script = script
    site.add_benchmark(catalog(6))
    site.run(model=MODEL, parallelism=2)
    assert "401: bad key" in site.await_reason("run", "ModelKeyRejected")
    [probe] = site.await_pods(1, "probe")
    status = site.await_status("run", lambda status: [group["count"] for group in status["waiting"]] == [2])
    assert (status["tasks"]["pending"], status["tasks"]["infrastructureFailed"]) == (4, 0)
    assert len(site.kubelet.pods("solve")) == 2

    site.kubelet.script = succeed
    probe.finish(Report(reason="Recovered"))
    assert site.await_end("run")["final"]
    assert sorted(len(result["tries"]) for result in site.results("run").values()) == [2, 2, 2, 2, 3, 3]
    assert not site.jobs("run")


def test_a_probe_that_cannot_start_is_named_in_the_status(site):
    def script(pod):
        if pod.role == "probe":
            pod.wait("probe", "ImagePullBackOff", "the registry is down")
        else:
            pod.finish(fault("ModelUnavailable", "503"))

    site.kubelet.script = script
    site.add_benchmark(catalog(1))
    site.run(model=MODEL)
    status = site.await_status("run", lambda status: "the registry is down" in headline(status)[1])
    assert headline(status)[0] == "ModelUnavailable"
    assert site.jobs("run", "probe")[0]["spec"]["podReplacementPolicy"] == "TerminatingOrFailed"


def test_a_run_says_first_that_it_lacks_a_judge_and_an_outage_repeats_only_the_grading(site):
    def script(pod):
        outage = pod.role == "verify" and pod.number == 1
        pod.finish(fault("JudgeUnavailable", "503")) if outage else succeed(pod)

    site.kubelet.script = script
    judged = catalog([task("t0", needs_judge=True)])
    site.add_benchmark(judged)
    site.run()
    assert "spec.verifiers.judge" in site.await_reason("run", "JudgeMissing")
    assert not site.kubelet.pods()

    site.add_benchmark(judged, verifiers={"judge": {"baseURL": "http://127.0.0.1:9/v1"}})
    status = site.await_end("run")
    assert (status["final"], status["departures"]) == (True, [])
    assert story(site.results("run")["t0"]) == [SOLVED, ("verify", "JudgeUnavailable"), GRADED]
    upstream = site.kubelet.pods("verify")[0].plan["phases"][0]["upstream"]
    assert (upstream["model"], upstream["repeats"]) == ("official-judge", 3)


def test_a_quota_is_a_queue_and_its_message_is_shown(site):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}}
    site.add_benchmark(catalog(1))
    site.await_indexed("suite")
    site.apply(quota | {"spec": {"hard": {"count/jobs.batch": "0", "pods": "0"}}})
    eventually(lambda: "used" in site.kubectl("get", "quota", "-o", "yaml").stdout, "the quota to be counted")
    site.run(timeouts={"startSeconds": 5})  # the quota's message comes later than that
    assert "exceeded quota" in site.await_reason("run", "ApiRefused")
    site.apply(quota | {"spec": {"hard": {"pods": "0"}}})
    assert "exceeded quota" in site.await_reason("run", "QuotaExceeded")
    site.kubectl("delete", "quota", "none")
    assert site.await_end("run")["final"]
    assert story(site.results("run")["t0"]) == [SOLVED, GRADED]


def test_every_pod_passes_a_quota_on_requests_and_limits(site):
    def script(pod):
        outage = pod.role == "solve" and pod.number == 1
        pod.finish(fault("ModelUnavailable", "503")) if outage else succeed(pod)

    hard = {f"{side}.{name}": "1T" for side in ("requests", "limits") for name in ("cpu", "memory")}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "team"}}
    site.apply(quota | {"spec": {"hard": hard}})
    eventually(lambda: "used" in site.kubectl("get", "quota", "-o", "yaml").stdout, "the quota to be counted")
    site.kubelet.script = script
    site.add_benchmark(catalog(1))
    site.run(model=MODEL)
    assert site.await_end("run")["final"]
    assert [pod.role for pod in site.kubelet.pods()] == ["solve", "probe", "solve", "verify"]


def test_a_secret_that_is_not_unsealed_is_waited_for_past_any_deadline_with_its_own_message(site):
    site.add_custom_resource(SEALED_SECRETS)
    synced = {"type": "Synced", "status": "False", "message": "no key could decrypt secret (key)"}
    sealed = {"apiVersion": SEALED_SECRETS.api_version, "kind": "SealedSecret", "metadata": {"name": "model"}}
    site.create(SEALED_SECRETS, sealed | {"status": {"conditions": [synced]}})

    def script(pod):
        about = {key: pod.body["metadata"][key] for key in ("name", "namespace", "uid")} | {"kind": "Pod"}
        message = 'MountVolume.SetUp failed for volume "secret" : secret "model" not found'
        event = {"type": "Warning", "reason": "FailedMount", "message": message, "involvedObject": about}
        moment = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        site.create(EVENTS, event | {"metadata": {"name": pod.name}, "lastTimestamp": moment})

    site.kubelet.script = script
    site.add_benchmark(catalog(1))
    site.run(model=MODEL, timeouts={"startSeconds": 9}, retries={"limit": 0})
    assert "no key could decrypt secret" in site.await_reason("run", "SecretMissing")
    site.kubelet.script = succeed
    assert site.await_end("run")["final"]
    assert story(site.results("run")["t0"]) == [("solve", "SecretMissing"), SOLVED, GRADED]
