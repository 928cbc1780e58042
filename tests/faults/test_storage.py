"""A storage that is really full or read-only: a small file system of the node's."""

import os
import time

import pytest

from hack.cluster import node
from hack.testbed.kube import eventually, story
from proctor.kube.client import RUNS
from tests.support import command_line

WORK = "head -c 8M /dev/urandom > /logs/artifacts/answer"
PAUSE = "until [ -e /tmp/go ]; do sleep 0.2; done"
READ_ONLY_SECONDS = int(os.environ.get("READ_ONLY_SECONDS", 30))


@pytest.fixture
def remount(site):
    site.storage.mkdir()
    node.running().run("mount", "-t", "tmpfs", "-o", "size=4M", "tmpfs", site.storage)
    site.apply(site.tasks)
    yield lambda options: node.running().run("mount", "-o", f"remount,{options}", site.storage)
    node.running().run("umount", "--lazy", site.storage)


def start(site, script, **spec):
    agent = {"command": {"argv": ["sh", "-c", script]}}
    site.start_run("run", "tasks", agent=agent, pod=site.SMALL_REQUESTS, **spec)


def assert_solved_once(site, run="run"):
    status = site.await_end(run)
    assert (status["final"], status["metrics"]["score"]) == (True, 1), status
    for result in site.results(run).values():
        assert [stage for stage, _ in story(result)].count("solve") == 1, result


def test_a_full_storage_holds_the_run_until_there_is_room(site, remount):
    start(site, WORK, parallelism=1)
    assert "No space left" in site.await_reason("run", "StorageUnavailable")
    site.patch(RUNS, "run", {"spec": {"parallelism": 2}})
    time.sleep(5)
    assert len(site.jobs("run")) == 1
    remount("size=64M")
    assert_solved_once(site)


def test_a_read_only_storage_loses_neither_finished_work_nor_a_task_that_starts(site, remount):
    remount("size=64M")
    start(site, f'[ "$PROCTOR_TASK_ID" = shared ] || {PAUSE}; {WORK}', parallelism=1)
    pod = site.await_working_pod("run", "solve", "separate")["metadata"]["name"]
    remount("ro")
    site.patch(RUNS, "run", {"spec": {"parallelism": 2}})
    site.kubectl("exec", pod, "--container=task", "--", "touch", "/tmp/go")
    site.await_status("run", lambda status: [each["count"] for each in status["waiting"]] == [2])
    assert site.await_reason("run", "StorageUnavailable")
    time.sleep(READ_ONLY_SECONDS)
    remount("rw")
    assert_solved_once(site)


def test_work_that_is_being_saved_when_a_cancel_arrives_is_not_solved_again(site, remount):
    start(site, WORK)
    site.await_status("run", lambda status: [each["count"] for each in status["waiting"]] == [2])
    eventually(
        lambda: "running" in site.pods("run")[0]["status"]["initContainerStatuses"][2]["state"], "collect"
    )
    site.patch(RUNS, "run", {"spec": {"cancel": True}})
    assert site.await_end("run")["phase"] == "Cancelled"
    remount("size=64M")
    eventually(lambda: not site.pods("run"), "the Pods to finish saving")
    done = command_line.proctor("--kubeconfig", site.kubeconfig, "-n", site.namespace, "continue", "run")
    assert done.returncode == 0, done.stderr
    assert_solved_once(site, "run-continued")


def test_a_right_answer_among_too_many_files_gets_its_reward_and_a_note(site):
    site.apply(site.tasks)
    start(site, "cd /logs/artifacts; touch answer; seq 101000 | xargs touch")
    site.await_end("run")
    results = site.results("run")
    assert (results["shared"]["score"], "disturbance" in results["shared"]) == (1, False)
    assert "only a part of /logs/artifacts was kept" in results["shared"]["message"]
    assert results["separate"]["disturbance"]["reason"] == "UndeclaredLimit"
