"""Signals for the containers of the local cluster, sent from its node."""

from contextlib import suppress

from hack.cluster import node
from hack.cluster.shell import ClusterError


def statuses(pod):
    status = pod["status"]
    return {
        each["name"]: each
        for each in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    }


def signal_container(pod, name, signal):
    """Returns whether it was there to get it. The runtime is asked, since a Pod's status lags."""
    labels = {"io.kubernetes.pod.uid": pod["metadata"]["uid"], "io.kubernetes.container.name": name}
    query = ",".join(f'labels."{key}"=={value}' for key, value in labels.items())
    ctr = ["ctr", "--namespace=k8s.io"]
    for container in node.running().run(*ctr, "containers", "list", "--quiet", query).split():
        with suppress(ClusterError):  # an earlier life
            node.running().run(*ctr, "tasks", "kill", f"--signal={signal}", container)
            return True
    return False
