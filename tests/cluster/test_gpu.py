"""GPU tasks on the real kubelet. The node only claims to have a GPU, and a script plays nvidia-smi."""

import pytest

from hack.cluster import images, stand_ins
from hack.testbed.suites import SuiteTask
from proctor.kube.client import NODES

AGENT = """
if [ "$NVIDIA_VISIBLE_DEVICES" != void ]; then until [ -e /dev/shm/go ]; do sleep 0.2; done; fi
echo 42 > /app/output/answer.txt
"""


@pytest.fixture
def one_gpu(site):
    [node] = site.request("GET", NODES.path(None))["items"]
    path = NODES.path(None, node["metadata"]["name"], "status")
    site.request(
        "PATCH", path, {"status": {side: {"nvidia.com/gpu": "1"} for side in ("capacity", "allocatable")}}
    )
    yield
    site.request(
        "PATCH", path, {"status": {side: {"nvidia.com/gpu": None} for side in ("capacity", "allocatable")}}
    )


@pytest.mark.usefixtures("one_gpu")
def test_two_gpu_tasks_take_turns_while_cpu_tasks_run_beside_them(site, tmp_path):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 'NVIDIA Scripted, 570.1, Disabled, P0'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    (tmp_path / "Dockerfile").write_text(f"FROM {stand_ins.BUSYBOX}\nCOPY nvidia-smi /bin/\n")
    images.build_and_load("scripted-gpu:1", tmp_path)
    tasks = [
        SuiteTask(name, gpus=int("gpu" in name), agent_seconds=600)
        for name in ("gpu1", "gpu2", "cpu1", "cpu2")
    ]
    site.apply_suite("suite", tasks, images={"default": "scripted-gpu:1"})
    site.start_run("run", "suite", agent={"command": {"argv": ["sh", "-c", AGENT]}})

    status = site.await_status(
        "run", lambda status: status.get("tasks", {}).get("scored") == 2 and status["waiting"]
    )
    assert set(site.results("run")) == {"cpu1", "cpu2"}
    [waiting] = status["waiting"]
    assert (waiting["reason"], waiting["count"]) == ("NodesBusy", 1)
    for task in sorted(("gpu1", "gpu2"), key=lambda task: task == waiting["task"]):
        pod = site.await_working_pod("run", "solve", task)["metadata"]["name"]
        site.kubectl("exec", pod, "--container=task", "--", "touch", "/dev/shm/go")

    assert site.await_end("run")["metrics"]["score"] == 100
    results = site.results("run")
    turns = sorted(
        (past["startedAt"], past["finishedAt"])
        for task in ("gpu1", "gpu2")
        for past in results[task]["tries"]
    )
    moments = [moment for turn in turns for moment in turn]
    assert (len(turns), moments) == (4, sorted(moments))
    hardware = results["gpu1"]["hardware"]
    assert (hardware["gpuProduct"], hardware["gpuDriver"]) == ("NVIDIA Scripted", "570.1")
    assert set(results["cpu1"]["hardware"]) == {"node", "cpuModel"}

    site.apply_suite("driverless", tasks[:1], images={"default": stand_ins.BUSYBOX})
    site.start_run("broken", "driverless", agent={"baseline": "Untouched"}, retries={"limit": 0})
    site.await_end("broken")
    [only] = site.results("broken")["gpu1"]["tries"]
    assert (only["reason"], "startedAt" in only) == ("GpuBroken", False)
