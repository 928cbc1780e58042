"""TaskResults. They never change, so they are listed once and not watched."""

from collections.abc import AsyncIterator

from proctor.api import labels
from proctor.api.result import ResultSpec
from proctor.controller.cluster.client import RESULTS, Client
from proctor.controller.manifests.objects import task_result
from proctor.controller.names import result_name
from proctor.controller.observed.metadata import Owner
from proctor.controller.observed.tickets import AttemptKey


async def list_results(client: Client, namespace: str, run_uid: str) -> AsyncIterator[ResultSpec]:
    async for body in client.items(RESULTS, namespace, labelSelector=f"{labels.OWNER_UID}={run_uid}"):
        yield ResultSpec.model_validate(body["spec"])


async def read_result(client: Client, run: Owner, key: AttemptKey) -> ResultSpec | None:
    body = await client.get(RESULTS, run.namespace, result_name(run, key))
    return ResultSpec.model_validate(body["spec"]) if body else None


async def write_result(client: Client, run: Owner, result: ResultSpec) -> ResultSpec | None:
    """The result that stands: this one, or the one that was there first."""
    if await client.create(RESULTS, task_result(run, result)):
        return result
    return await read_result(client, run, AttemptKey(result.task, result.attempt))
