"""What has to hold after any faults. The witnesses are the Pods that ran and a watch on TaskResults."""

from collections import Counter

from hack.testbed.kube import eventually, headline
from proctor.api import labels
from proctor.kube.client import CONFIG_MAPS, JOBS, NETWORK_POLICIES, PODS, RESULTS, RUNS
from tests.support.chaos.pods import TASKS


def check_results_are_single_and_unchanged(world):
    for run in world.runs:
        expected = {name for name in TASKS if run.startswith("whole") or name != "fills-disk"}
        assert set(world.site.results(run)) == expected, run
    names = {item["metadata"]["name"] for item in world.site.items(RESULTS)}
    eventually(lambda: set(world.result_versions) == names, "the watch saw other results than there are", 30)
    assert not {name for name, versions in world.result_versions.items() if len(versions) > 1}


def check_tries(world):
    lives = [life for life in world.kubelet.of_tasks() if life.worked]
    for run in world.runs:
        for task, result in world.site.results(run).items():
            own = [life for life in lives if (life.run, life.task) == (run, task)]
            story = [(life.job, life.deed, life.struck) for life in own], result["tries"]
            named = " ".join(past["message"] for past in result["tries"])
            ran = Counter(life.job for life in own if f"also got Pod {life.name}," not in named)
            off_record = ran - Counter(past["job"] for past in result["tries"])
            # While the operator sees nothing, a Job may lose a Pod and get another. That is one try.
            for job in {past["job"] for past in result["tries"] if "node" not in past["hardware"]}:
                if all(life.struck for life in [life for life in own if life.job == job][:-1]):
                    del off_record[job]
            assert not off_record, f"a try is not on record: {story}"
            for life in [life for life in own if life.role == "solve"][:-1]:
                assert life.deed != "saved", f"a saved submission was solved again: {story}"
                assert life.deed is None or life.struck, f"an agent earned itself a try: {story}"


def check_metrics(world, undisturbed):
    """Returns how many runs ended as the undisturbed one of their kind did."""
    alike = 0
    for run in world.runs:
        status, reference = world.site.status(run), undisturbed[run.split("-")[0]]
        if all(status[field] == reference[field] for field in ("metrics", "final", "tasks")):
            alike += 1
        else:
            assert not status["final"], status
            assert "InfrastructureFailed" in headline(status)[1], status
    return alike


def check_nothing_is_left(world):
    """With the operator gone: first a run in flight, then the namespace with all the others."""
    site, world.kubelet.pace = world.site, 1000
    run = world.add_run("whole")
    eventually(lambda: len(site.pods(run)) == 4, "the last run does not start")
    world.operator.scale(0)
    site.delete(RUNS, run)
    kinds = (JOBS, PODS, RESULTS, NETWORK_POLICIES)
    eventually(
        lambda: not any(site.items(kind, f"{labels.RUN}={run}") for kind in kinds), "the run left objects"
    )
    assert site.items(CONFIG_MAPS, f"{labels.MANAGED_BY}={labels.MANAGER}"), "the others' catalog went too"
    site.delete_namespace()
    eventually(lambda: not site.request("GET", f"/api/v1/namespaces/{site.namespace}"), "the namespace hangs")
