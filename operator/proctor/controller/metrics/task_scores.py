"""Per-task scores: the only series that a run's status cannot give."""

import asyncio
import logging
from collections.abc import Iterable, Iterator, Mapping

from aiohttp import ClientError

from proctor.controller.metrics.runs import TaskScore
from proctor.controller.reconcile.tally import Tally
from proctor.kube.client import ApiError, Client
from proctor.kube.metadata import Owner
from proctor.kube.resources import Run
from proctor.kube.results import list_results

_PATIENCE_SECONDS = 2  # of a scrape; what has not been read by then is in a later one

logger = logging.getLogger(__name__)


def under_cap(runs: Iterable[Run], cap: int) -> Iterator[Run]:
    """The first runs that fit. A run counts in full from its start, so that it never shows just a part."""
    for run in runs:
        if run.status.tasks and run.status.tasks.total <= cap:
            cap -= run.status.tasks.total
            yield run


class TaskScores:
    """A live run's scores are in its tally. An ended run has none, so its results are read, once."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._ended: dict[Owner, list[TaskScore]] = {}
        self._reading: asyncio.Task[None] | None = None

    async def of(self, runs: Mapping[Owner, Tally | None], ended: set[Owner]) -> dict[Owner, list[TaskScore]]:
        """Forgets every run that is not asked for."""
        self._ended = {owner: scores for owner, scores in self._ended.items() if owner in ended}
        if unread := ended - self._ended.keys():
            if not self._reading or self._reading.done():
                self._reading = asyncio.create_task(self._read(unread))
            await asyncio.wait([self._reading], timeout=_PATIENCE_SECONDS)
        return {
            owner: _in_tally(tally) if tally else self._ended.get(owner, []) for owner, tally in runs.items()
        }

    async def _read(self, owners: set[Owner]) -> None:
        for owner in owners:
            try:
                scores = [
                    TaskScore(result.task, result.attempt, result.score)
                    async for result in list_results(self._client, owner.namespace, owner.uid, 0)
                    if result.score is not None
                ]
            except (ApiError, ClientError, TimeoutError) as error:
                logger.warning(
                    "The scores of %s/%s will be read again: %r", owner.namespace, owner.name, error
                )
            else:
                self._ended[owner] = scores


def _in_tally(tally: Tally) -> list[TaskScore]:
    return [
        TaskScore(task, attempt, graded.score)
        for task, attempts in tally.results.items()
        for attempt, graded in enumerate(attempts, 1)
        if graded and graded.score is not None
    ]
