"""Why a Job is stuck, where neither it nor its Pod says: in Events, Workloads and SealedSecrets."""

from http import HTTPStatus

from proctor.controller.cluster.client import EVENTS, SEALED_SECRETS, WORKLOADS, ApiError, Client
from proctor.controller.observed.jobs import Job
from proctor.controller.observed.metadata import conditions_of
from proctor.controller.observed.pods import Pod
from proctor.controller.reconcile.waiting import MISSING_SECRET


async def find_hint(client: Client, namespace: str, job: Job, pod: Pod | None) -> str | None:
    if job.suspended:
        return await _queue_hint(client, namespace, job)
    selector = f"involvedObject.uid={(pod or job).uid},type=Warning"
    events = [
        event
        async for event in client.items(EVENTS, namespace, fieldSelector=selector)
        if event["reason"] != "FailedScheduling"  # that is over, or else in the Pod's own status
    ]
    if not events:
        return None
    message: str = max(events, key=lambda event: event.get("lastTimestamp") or "")["message"]
    if missing := MISSING_SECRET.search(message):
        return await _secret_hint(client, namespace, missing[1]) if missing[1] else message
    return message


async def _secret_hint(client: Client, namespace: str, name: str) -> str:
    hint = f'secret "{name}" not found'
    if not (sealed := await client.get(SEALED_SECRETS, namespace, name)):
        return f"{hint}; create it in namespace {namespace}"
    synced = conditions_of(sealed).get("Synced", {})
    return f"{hint}; its SealedSecret says: {synced.get('message') or 'not unsealed yet'}"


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
