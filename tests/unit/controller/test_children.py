from datetime import UTC, datetime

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
