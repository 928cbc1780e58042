from datetime import UTC, datetime

import pytest

from proctor.controller.children import Children
from proctor.kube.client import PODS
from proctor.kube.metadata import Owner

NOW = datetime(2026, 1, 1, tzinfo=UTC).isoformat()
OWNER = Owner("EvaluationRun", "evals", "run", "uid")


def pod(version, phase, **metadata):
    identity = {"name": "pod", "uid": "pod-uid", "labels": {}, "creationTimestamp": NOW}
    return {
        "metadata": identity | {"resourceVersion": version} | metadata,
        "spec": {"containers": [{"name": "task"}]},
        "status": {"phase": phase},
    }


def test_deleting_a_pod_that_has_ended_does_not_make_its_end_an_interruption():
    children = Children(client=None, owner=OWNER)
    children.note(PODS, pod("1", "Failed"))
    children.note(PODS, pod("2", "Failed", deletionTimestamp=NOW))
    [[seen]] = children.pods_by_job().values()
    assert (seen.version, seen.interruption) == (2, None)


def test_only_a_change_that_a_decision_could_read_is_news():
    children = Children(client=None, owner=OWNER)
    events = [
        (pod("1", "Pending"), False),
        (pod("2", "Pending", finalizers=["any"]), False),
        (pod("4", "Failed"), False),
        (pod("3", "Running"), False),
        (pod("4", "Failed"), True),
    ]
    assert [children.note(PODS, *event) for event in events] == [True, False, True, False, True]


def with_service(version, restarts, state, last=None):
    status = {"name": "service-db", "restartCount": restarts, "state": state, "lastState": last or {}}
    return pod(version, "Running") | {"status": {"initContainerStatuses": [status]}}


@pytest.mark.parametrize("seen", ["its end", "its next start"])
def test_why_a_service_ended_is_still_known_once_the_kubelet_has_forgotten_it(seen):
    killed = {
        "terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "last words", "finishedAt": NOW}
    }
    sightings = {
        "its end": with_service("1", 0, killed),
        "its next start": with_service("1", 1, {"running": {"startedAt": NOW}}, killed),
    }
    children = Children(client=None, owner=OWNER)
    children.note(PODS, sightings[seen])
    for version in ("2", "3"):
        children.note(PODS, with_service(version, 1, {"terminated": {"exitCode": 143, "reason": "Error"}}))
    [[latest]] = children.pods_by_job().values()
    service = latest.container("service-db")
    assert (service.reason, service.last_reason, service.last_message) == ("Error", "OOMKilled", "last words")
    assert service.last_finished_at.isoformat() == NOW
