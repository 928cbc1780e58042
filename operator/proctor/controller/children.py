"""The Jobs and Pods of one run or Benchmark, as far as watches, our own writes and live reads have shown."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus
from typing import TypeVar

from proctor.api import labels
from proctor.api.base import Json
from proctor.kube.client import JOBS, PODS, ApiError, Client, Kind
from proctor.kube.jobs import Job
from proctor.kube.metadata import Owner, version_of
from proctor.kube.namespace import NamespaceRules
from proctor.kube.pods import JOB_UID_LABEL, Pod
from proctor.specs.namespace_rules import claims_of, fit

Child = TypeVar("Child", Job, Pod)


class Children:
    """A deleted object stays here, marked as gone, until it is forgotten: it may be a try's only evidence."""

    def __init__(self, client: Client, owner: Owner) -> None:
        self._client = client
        self.owner = owner
        self._rules = NamespaceRules(client, owner.namespace)
        self.jobs: dict[str, Job] = {}
        self._pods: dict[str, Pod] = {}
        self._dismissed: set[str] = set()  # Jobs that we deleted, and that a late event must not bring back

    def note(self, kind: Kind, body: Json, deleted: bool = False) -> bool:
        """Takes in a Job or Pod, and returns whether that is news. Many events change nothing we read."""
        if kind is PODS:
            return _merge(self._pods, Pod.of(body), deleted)
        uid = body["metadata"]["uid"]
        if uid in self._dismissed and uid not in self.jobs:
            return False
        return _merge(self.jobs, Job.of(body), deleted)

    def pods_by_job(self) -> dict[str, list[Pod]]:
        grouped = defaultdict(list)
        for pod in self._pods.values():  # in the order in which they appeared
            grouped[pod.job_uid].append(pod)
        return dict(grouped)

    async def create(self, manifest: Json) -> Json | None:
        """Creates a Job that fits the namespace's rules, and returns it, or else its namesake.

        It returns None if the name is taken by another owner's Job.
        """
        pod = manifest["spec"]["template"]
        limit_ranges = await self._rules.limit_ranges()
        claims = await self._rules.claims(claims_of(pod))
        fit(pod, limit_ranges, claims)
        body = await self._client.create(JOBS, manifest)
        if body is None:
            body = await self._client.get(JOBS, self.owner.namespace, manifest["metadata"]["name"])
        if not body or body["metadata"].get("labels", {}).get(labels.OWNER_UID) != self.owner.uid:
            return None
        self.note(JOBS, body)
        return body

    async def delete(self, job: Job) -> None:
        await self._client.delete(JOBS, self.owner.namespace, job.name, job.uid)
        _merge(self.jobs, job, deleted=True)
        self._dismissed.add(job.uid)

    async def annotate(self, pod: Pod, key: str, value: str) -> None:
        change = {"metadata": {"annotations": {key: value}}}
        try:
            self.note(PODS, await self._client.patch(PODS, self.owner.namespace, pod.name, change))
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:  # the watch will tell how it went
                raise

    async def resync(self) -> None:
        """Reads everything live. A watch that had to start over says nothing of what went meanwhile."""
        self._dismissed.clear()
        selector = f"{labels.OWNER_UID}={self.owner.uid}"
        await self._relist(JOBS, selector, self.jobs, list(self.jobs), Job.of)
        await self._relist(PODS, selector, self._pods, list(self._pods), Pod.of)

    async def confirm(self, job: Job) -> None:
        """Reads an ended Job's Pods live, before anything is concluded from their absence."""
        known = [uid for uid, pod in self._pods.items() if pod.job_uid == job.uid]
        await self._relist(PODS, f"{JOB_UID_LABEL}={job.uid}", self._pods, known, Pod.of)
        self.jobs[job.uid] = replace(self.jobs[job.uid], confirmed=True)

    def forget_gone(self, needed: Callable[[Job], bool]) -> None:
        """Drops what is deleted, apart from the needed Jobs and their Pods."""
        for job in list(self.jobs.values()):
            if job.gone and not needed(job):
                del self.jobs[job.uid]
        for pod in list(self._pods.values()):
            if pod.gone and pod.job_uid not in self.jobs:
                del self._pods[pod.uid]

    async def _relist(
        self,
        kind: Kind,
        selector: str,
        cache: dict[str, Child],
        known: list[str],
        parse: Callable[[Json], Child],
    ) -> None:
        """Lists objects live into `cache`. Those of `known` that the list lacks are marked as gone."""
        missing = set(known)
        listed_at = 0
        async for page in self._client.pages(kind, self.owner.namespace, labelSelector=selector):
            listed_at = version_of(page)
            for child in sorted(map(parse, page["items"]), key=lambda child: child.created_at):
                missing.discard(child.uid)
                _merge(cache, child, deleted=False)
        for uid in missing:
            is_newer_than_the_list = cache[uid].version > listed_at
            if not is_newer_than_the_list:
                _merge(cache, cache[uid], deleted=True)


def _merge(cache: dict[str, Child], child: Child, deleted: bool) -> bool:
    """Puts a version of an object into `cache`, and returns whether that changed anything.

    Events, answers and lists arrive in any order. The newest version wins, and what is gone stays gone.
    """
    before = cache.get(child.uid)
    known = before or child
    merged = child if child.version > known.version else known
    if isinstance(known, Pod) and isinstance(merged, Pod):
        merged = merged.remembering(known)
    if deleted or known.gone:
        merged = replace(merged, gone=True)
    cache[child.uid] = merged
    return merged != before
