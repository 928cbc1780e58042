"""Thrift and fairness, in counts. `make bench` has the timings."""

from datetime import datetime, timedelta

from hack.testbed.catalogs import catalog
from hack.testbed.kube import eventually, resource
from hack.testbed.kubelet import succeed
from hack.testbed.scripted_site import AGENT
from proctor.inside.launch import STORE_WAIT_SECONDS
from proctor.kube.client import BENCHMARKS, JOBS, RUNS


def await_record(site, run):
    site.kubectl("wait", f"evalrun/{run}", "--for=condition=RecordStored", "--timeout=180s")
    eventually(lambda: not site.jobs(run, "record"), "the record's Job stays")


def test_a_task_costs_five_writes(site, operator):
    """Two Jobs made and deleted, and one result. The status is written by the clock, not per task."""

    def await_event(reason):
        eventually(lambda: reason in [event["reason"] for event in site.events("run")], f"no {reason} Event")

    site.add_benchmark(catalog(12))
    site.run(suspend=True, parallelism=6)
    await_event("Suspended")
    eventually(lambda: not site.items(JOBS), "the index Job stays")
    before = operator.requests()
    site.patch(RUNS, "run", {"spec": {"suspend": False}})
    await_event("Final")
    await_record(site, "run")

    made = operator.requests() - before
    assert made["DELETE"] - 2 * 12 in range(3, 6)  # the proxy, its Service and the record's Jobs
    assert made["POST"] - 3 * 12 in range(4, 12)  # those, and the run's own Events
    assert not made["PATCH"]


def test_an_operator_with_nothing_new_to_say_writes_nothing(site, operator):
    site.kubelet.script = lambda pod: pod.start() if pod.run == "working" else succeed(pod)
    site.add_benchmark(catalog(1))
    site.run("working")
    site.run("ended")
    site.run("suspended", suspend=True)
    site.run("orphan", benchmark="absent")
    await_record(site, "ended")
    site.await_reason("suspended", "Suspended")
    site.await_reason("orphan", "BenchmarkNotFound")
    [pod] = site.await_pods(1, run="working")
    lifetime = timedelta(seconds=pod.body["spec"]["activeDeadlineSeconds"] - STORE_WAIT_SECONDS)
    deadline = datetime.fromisoformat(pod.body["metadata"]["creationTimestamp"]) + lifetime
    site.await_status("working", lambda status: status.get("nextDeadline", "") >= f"{deadline:%FT%TZ}")

    operator.kill()
    operator.start()  # it has counted nothing, and every status is due
    for _ in range(3):
        passes = operator.passes()
        for kind in (RUNS, BENCHMARKS):
            for item in site.items(kind):
                site.patch(kind, item["metadata"]["name"], {"metadata": {"labels": {"nudge": str(passes)}}})
        eventually(lambda passes=passes: operator.passes() >= passes + 5, "a nudge woke nothing")
    assert operator.requests().keys() == {"GET"}


def test_of_50_runs_none_is_starved_by_one_that_always_has_work(site):
    site.add_benchmark(catalog(1000))
    site.run("large", parallelism=2)
    site.await_pods(2, run="large")
    small = [f"small-{number}" for number in range(49)]
    for name in small:
        spec = {"benchmarkRef": {"name": "suite"}, "agent": AGENT, "tasks": {"ids": ["t0"]}}
        site.create(RUNS, resource(RUNS.name, name, spec))

    assert {site.await_end(name)["phase"] for name in small} == {"Succeeded"}
    large = site.await_status("large", lambda status: status["tasks"]["scored"] > 2)
    assert large["tasks"]["pending"] > 0
