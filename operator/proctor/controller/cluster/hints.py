"""Why a Job is stuck, where neither it nor its Pod says: in Events, Workloads and SealedSecrets."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from proctor.kube.client import WORKLOADS, ApiError, Client
from proctor.kube.events import latest_warnings
from proctor.kube.jobs import Job
from proctor.kube.metadata import conditions_of
from proctor.kube.pods import Pod

_SUSPICIOUS = timedelta(seconds=5)  # most Pods have started by then
_LONGEST_PAUSE = timedelta(minutes=1)
_WORKLOADS_PER_PASS = 10
# Events have no index: whatever the selector, the API server reads all of the namespace's from etcd.
# So one list serves every stuck Job, and the next waits this many times as long as that one took.
_EVENTS_REST = 20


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
