"""A scripted kubelet that costs little and remembers nothing: every Pod succeeds at once."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from threading import Event, Thread

from hack.testbed.kube import Kube
from hack.testbed.kubelet import ScriptedPod, succeed
from proctor.api import labels
from proctor.kube.client import PODS

_UNSTARTED = "fieldSelector=status.phase=Pending,spec.nodeName!="


@contextmanager
def instant_kubelet(site: Kube) -> Iterator[None]:
    """In a process of its own, so that the baseline does not share an interpreter with it."""
    process = get_context("spawn").Process(target=_serve, args=(site.kubeconfig, site.namespace), daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _serve(kubeconfig: Path, namespace: str) -> None:
    kube = Kube(kubeconfig, namespace)
    Thread(target=_remove_proxies, args=(kube,), daemon=True).start()
    with ThreadPoolExecutor(32) as pool:
        for event in kube.watch(PODS, Event(), _UNSTARTED, seconds=3600):
            if event["type"] == "ADDED":
                pool.submit(succeed, ScriptedPod(kube, event["object"]))


def _remove_proxies(kube: Kube) -> None:
    """The API server removes a deleted Pod at once if it has ended. A proxy never ends."""
    for event in kube.watch(PODS, Event(), f"labelSelector={labels.ROLE}=proxy", seconds=3600):
        if event["object"]["metadata"].get("deletionGracePeriodSeconds"):
            ScriptedPod(kube, event["object"]).delete(gracePeriodSeconds=0)
