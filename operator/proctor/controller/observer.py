"""Reads what a controller decides on: its Jobs and Pods, and for those that are stuck, Events and nodes."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from itertools import product

from pydantic import ValidationError

from proctor.api.report import Report
from proctor.controller.children import Children
from proctor.controller.observed_state import Mismatch, ObservedState
from proctor.controller.pending import awaits_kubelet, what_nodes_lack
from proctor.kube.client import NODES, PODS, WORKLOADS, ApiError, Client
from proctor.kube.events import latest_warnings
from proctor.kube.jobs import Job
from proctor.kube.metadata import conditions_of
from proctor.kube.nodes import Node
from proctor.kube.pods import Pod

_RESYNC = timedelta(minutes=1)
_FRESH_NODES_SECONDS, _RECENT_NODES_SECONDS = 5, 60
_SUSPICIOUS = timedelta(seconds=5)  # most Pods have started by then
_LONGEST_PAUSE = timedelta(minutes=1)
_WORKLOADS_PER_PASS = 10
# Events have no index: whatever the selector, the API server reads all of the namespace's from etcd.
# So one list serves every stuck Job, and the next waits this many times as long as that one took.
_EVENTS_REST = 20


class Observer:
    def __init__(self, client: Client, children: Children, nodes: "NodeCache") -> None:
        self._client = client
        self._children = children
        self._logged_reports: dict[tuple[str, str], Report | None] = {}
        self._hints = Hints(client, children.owner.namespace)
        self._nodes = nodes
        self._resync_at = datetime.now(UTC)
        self._mismatches: dict[str, Mismatch] = {}
        self._gpu_products: dict[str, str] = {}  # nodes stay in it, since a try may outlive its node
        self._began = time.monotonic()

    async def observe(
        self, matters: Callable[[Job], bool], product_label: str | None = None
    ) -> ObservedState:
        """`product_label` is given where there are GPU tasks."""
        children = self._children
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
        await self._read_long_reports([pod for _, pod in watched if pod])
        pods = children.pods_by_job()
        return ObservedState(
            now=datetime.now(UTC),
            jobs={uid: _ended_with(job, pods.get(uid, [])) for uid, job in children.jobs.items()},
            pods=pods,
            hints=hints,
            mismatches=self._mismatches,
            gpu_products=self._gpu_products,
            logged_reports=self._logged_reports,
        )

    async def _read_long_reports(self, pods: list[Pod]) -> None:
        earlier, self._logged_reports = self._logged_reports, {}
        for pod, step in product(pods, ("stage", "collect")):
            if (key := (pod.uid, step)) in earlier:
                self._logged_reports[key] = earlier[key]
            elif (pod.ended or step == "stage") and (report := pod.container(step).report) and report.in_log:
                self._logged_reports[key] = await self._last_line(pod, step)

    async def _last_line(self, pod: Pod, step: str) -> Report | None:
        path = PODS.path(self._children.owner.namespace, pod.name, f"log?container={step}&tailLines=1")
        try:
            return Report.model_validate_json(await self._client.request("GET", path))
        except (ApiError, ValidationError):  # its node is gone
            return None

    async def _match_nodes(self, pods: list[Pod]) -> None:
        unplaced = [(pod.uid, pod.demands) for pod in pods if pod.demands]
        nodes = await self._nodes.read(_FRESH_NODES_SECONDS) if unplaced else None
        earlier, self._mismatches = self._mismatches, {}
        if nodes is None:
            return
        for uid, demands in unplaced:
            if missing := what_nodes_lack(demands, list(nodes.values())):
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


def _ended_with(job: Job, pods: list[Pod]) -> Job:
    """Kubernetes would wait for a webhook's container, which may never end."""
    if job.finished_at or not (pods and pods[-1].lingers):
        return job
    return replace(job, finished_at=pods[-1].main.finished_at, succeeded=pods[-1].phase == "Succeeded")


class NodeCache:
    """The nodes are listed only while a run needs a GPU or has a Pod that fits nowhere."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._nodes: dict[str, Node] | None = None
        self._listed_at = -math.inf
        self._lock = asyncio.Lock()

    async def read(self, max_age_seconds: float) -> dict[str, Node] | None:
        """By name. None if the operator may not list nodes."""
        async with self._lock:
            if time.monotonic() - self._listed_at > max_age_seconds:
                self._nodes, self._listed_at = await self._list(), time.monotonic()
            return self._nodes

    async def _list(self) -> dict[str, Node] | None:
        try:
            return {body["metadata"]["name"]: Node.of(body) async for body in self._client.items(NODES, None)}
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                return None
            raise


@dataclass
class _Hint:
    job: Job
    about: str  # the UID of its Pod, or its own while it has none
    due: datetime
    text: str | None = None

    def renew(self, text: str | None) -> None:
        now = datetime.now(UTC)
        self.text, self.due = text, now + min((now - self.job.created_at) / 2, _LONGEST_PAUSE)


class Hints:
    """Why a Job is stuck, where neither it nor its Pod says: in Events, Workloads and SealedSecrets."""

    def __init__(self, client: Client, namespace: str) -> None:
        self._client = client
        self._namespace = namespace
        self._hints: dict[tuple[str, bool], _Hint] = {}
        self._events_due = datetime.now(UTC)

    async def gather(self, stuck: list[tuple[Job, Pod | None]]) -> dict[str, str]:
        """What is known of these Jobs, by their UIDs."""
        now, earlier, self._hints = datetime.now(UTC), self._hints, {}
        for job, pod in stuck:
            about = (pod or job).uid
            situation = about, job.suspended  # what explained a wait in the queue does not explain the next
            self._hints[situation] = earlier.get(situation) or _Hint(job, about, job.created_at + _SUSPICIOUS)
        due = sorted((hint for hint in self._hints.values() if hint.due <= now), key=lambda hint: hint.due)
        for hint in [hint for hint in due if hint.job.suspended][:_WORKLOADS_PER_PASS]:
            hint.renew(await _queue_hint(self._client, self._namespace, hint.job))
        if now >= self._events_due and (admitted := [hint for hint in due if not hint.job.suspended]):
            warnings = await latest_warnings(self._client, self._namespace, {hint.about for hint in admitted})
            self._events_due = now + min((datetime.now(UTC) - now) * _EVENTS_REST, _LONGEST_PAUSE)
            for hint in admitted:
                hint.renew(warnings.get(hint.about))
        return {hint.job.uid: hint.text for hint in self._hints.values() if hint.text}


async def _queue_hint(client: Client, namespace: str, job: Job) -> str | None:
    try:
        async for workload in client.items(
            WORKLOADS, namespace, labelSelector=f"kueue.x-k8s.io/job-uid={job.uid}"
        ):
            return conditions_of(workload).get("QuotaReserved", {}).get("message")
    except ApiError as error:
        if error.status == HTTPStatus.NOT_FOUND:
            return "the Job is suspended, and no Kueue with the v1beta2 API is installed to admit it"
        raise
    return None
