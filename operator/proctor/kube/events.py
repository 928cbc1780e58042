"""Events: those that tell why a Job has no Pod or a Pod no container, and Proctor's own."""

from datetime import datetime

from proctor.api import labels
from proctor.api.base import Json
from proctor.kube.client import EVENTS, SEALED_SECRETS, Client
from proctor.kube.metadata import Owner, conditions_of
from proctor.kube.pods import MISSING_SECRET

_WARNINGS = "type=Warning,reason!=FailedScheduling"  # that one is over, or else in the Pod's own status


async def latest_warnings(client: Client, namespace: str, uids: set[str]) -> dict[str, str]:
    """For each of these objects that has one."""
    events = [
        event
        async for event in client.items(EVENTS, namespace, fieldSelector=_WARNINGS)
        if event["involvedObject"].get("uid") in uids
    ]
    events.sort(key=lambda event: event.get("lastTimestamp") or "")
    latest = {event["involvedObject"]["uid"]: event.get("message", "") for event in events}
    explained = {warning: await _explain(client, namespace, warning) for warning in set(latest.values())}
    return {uid: explained[warning] for uid, warning in latest.items()}


async def _explain(client: Client, namespace: str, warning: str) -> str:
    missing = MISSING_SECRET.search(warning)
    if not (missing and (name := missing[1])):
        return warning
    hint = f'secret "{name}" not found'
    if not (sealed := await client.get(SEALED_SECRETS, namespace, name)):
        return f"{hint}; create it in namespace {namespace}"
    synced = conditions_of(sealed).get("Synced", {})
    return f"{hint}; its SealedSecret says: {synced.get('message') or 'not unsealed yet'}"


def event(owner: Owner, reason: str, message: str, warning: bool, now: datetime) -> Json:
    moment = now.strftime("%Y-%m-%dT%H:%M:%SZ")
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": f"{owner.name}-", "namespace": owner.namespace},
        "involvedObject": owner.reference | {"namespace": owner.namespace},
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message,
        "source": {"component": labels.MANAGER},
        "firstTimestamp": moment,
        "lastTimestamp": moment,
        "count": 1,
    }
