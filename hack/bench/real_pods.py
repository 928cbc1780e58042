"""The case that runs on the local cluster's real kubelet."""

import copy
import json
from dataclasses import asdict

from hack.bench.baseline import Pair
from hack.bench.contest import BENCHMARK, Contest
from hack.testbed.cluster_site import new_site
from hack.testbed.operator import render_chart
from hack.testbed.suites import SuiteTask, index_suite
from proctor.api.base import Json
from proctor.specs.operator_settings import OperatorSettings

_AGENT = {"command": {"argv": ["sh", "-c", "echo 42 > /app/output/answer.txt"]}}
_UNTIL_STOPPED = ["sh", "-c", "trap 'exit 0' TERM; sleep 3600 & wait"]


def real_pod_time() -> Json:
    [deployment] = [item for item in render_chart() if item["kind"] == "Deployment"]
    settings = json.loads(deployment["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"])
    with new_site() as site:
        # A task's CPU limit also throttles its supervisor, so the tasks have an ordinary one.
        site.apply_suite(BENCHMARK, [SuiteTask(f"t{number}", cpus=1) for number in range(32)])
        spec = {"agent": _AGENT, "parallelism": 8, "pod": site.SMALL_REQUESTS}
        contest = Contest(
            site, index_suite(site.folder / BENCHMARK), OperatorSettings.model_validate(settings), spec
        )
        times = contest.alternate(lambda pair: Pair(_idle(pair.solve), _idle(pair.verify)))
    return {"real_pod_time": times.slowdown, "seconds": asdict(times)}


def _idle(job: Json) -> Json:
    """The same images, volumes and limits, in containers that do nothing."""
    job = copy.deepcopy(job)
    pod = job["spec"]["template"]["spec"]
    for container in (*pod["initContainers"], *pod["containers"]):
        container["command"] = _UNTIL_STOPPED if "restartPolicy" in container else ["true"]
    return job
