"""Puts the scene together, and looks further only at the Jobs that are stuck."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from proctor.controller.cluster.children import Children
from proctor.controller.cluster.hints import Hints
from proctor.controller.cluster.nodes import Nodes
from proctor.controller.observed.scene import Mismatch, Scene
from proctor.controller.reconcile.fit import what_is_missing
from proctor.controller.reconcile.waiting import awaits_kubelet
from proctor.kube.client import Client
from proctor.kube.jobs import Job
from proctor.kube.metadata import Owner
from proctor.kube.pods import Pod

_RESYNC = timedelta(minutes=1)
_FRESH_NODES_SECONDS, _RECENT_NODES_SECONDS = 5, 60


class Lookout:
    def __init__(self, client: Client, owner: Owner, nodes: Nodes) -> None:
        self.children = Children(client, owner)
        self._hints = Hints(client, owner.namespace)
        self._nodes = nodes
        self._resync_at = datetime.now(UTC)
        self._mismatches: dict[str, Mismatch] = {}
        self._gpu_products: dict[str, str] = {}  # nodes stay in it, since a try may outlive its node
        self._began = time.monotonic()

    async def look(self, matters: Callable[[Job], bool], product_label: str | None = None) -> Scene:
        """`product_label` is given where there are GPU tasks."""
        children = self.children
        if datetime.now(UTC) >= self._resync_at:
            await children.resync()
            self._resync_at = datetime.now(UTC) + _RESYNC
        pods = children.pods_by_job()
        watched = [
            (job, next(iter(pods.get(job.uid, ())), None)) for job in children.jobs.values() if matters(job)
        ]
        for job, pod in watched:
            if job.over and not job.confirmed and not (pod and (pod.ended or pod.gone)):
                await children.confirm(job)
        stuck = [(job, pod) for job, pod in watched if not job.over and (pod is None or awaits_kubelet(pod))]
        hints = await self._hints.gather(stuck)
        await self._match_nodes([pod for _, pod in watched if pod])
        if product_label:
            await self._note_products(product_label, {pod.node for _, pod in watched if pod and pod.node})
        return Scene(
            now=datetime.now(UTC),
            jobs=list(children.jobs.values()),
            pods=children.pods_by_job(),
            hints=hints,
            mismatches=self._mismatches,
            gpu_products=self._gpu_products,
        )

    async def _match_nodes(self, pods: list[Pod]) -> None:
        unplaced = [(pod.uid, pod.demands) for pod in pods if pod.demands]
        nodes = await self._nodes.read(_FRESH_NODES_SECONDS) if unplaced else None
        earlier, self._mismatches = self._mismatches, {}
        if nodes is None:
            return
        for uid, demands in unplaced:
            if missing := what_is_missing(demands, list(nodes.values())):
                # Counted from now, so that an autoscaler has its time however long the Pod has queued.
                since = earlier[uid].since if uid in earlier else datetime.now(UTC)
                self._mismatches[uid] = Mismatch(missing, since)

    async def _note_products(self, label: str, in_use: set[str]) -> None:
        # Never a list from before the run: its nodes may have been added just for it.
        nodes = await self._nodes.read(min(_RECENT_NODES_SECONDS, time.monotonic() - self._began))
        if nodes is not None and not in_use <= nodes.keys() | self._gpu_products.keys():
            nodes = await self._nodes.read(1)  # a task is on a node that we have not seen
        self._gpu_products |= {
            name: node.labels[label] for name, node in (nodes or {}).items() if label in node.labels
        }
