"""Answers a scrape."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from prometheus_client import generate_latest
from pydantic import ValidationError

from proctor.controller.dispatcher import Dispatcher
from proctor.controller.instruments import REGISTRY
from proctor.controller.metrics.families import Family, Sample, Samples
from proctor.controller.metrics.runs import run_samples
from proctor.controller.metrics.task_scores import TaskScores, under_cap
from proctor.controller.reconcile.tally import Tally
from proctor.controller.services.run import RunService
from proctor.kube.client import BENCHMARKS, RUNS, Client
from proctor.kube.resources import Run


class Exporter:
    def __init__(self, dispatcher: Dispatcher, client: Client, max_task_series: int) -> None:
        self._services = dispatcher.services
        self._task_scores = TaskScores(client)
        self._max_task_series = max_task_series

    async def scrape(self) -> bytes:
        live = self._runs()
        runs, tallies = [run for run, _ in live], {run.owner: tally for run, tally in live}
        chosen = list(under_cap(runs, self._max_task_series))
        scores = await self._task_scores.of(
            {run.owner: tallies[run.owner] for run in chosen},
            ended={run.owner for run in chosen if run.status.phase.ended},
        )
        samples = chain(list(self._health()), *(run_samples(run, scores.get(run.owner)) for run in runs))
        # Runs are immutable, so the long part can be done in a thread while the services go on.
        return generate_latest(REGISTRY) + await asyncio.to_thread(generate_latest, Samples(samples))

    def _runs(self) -> list[tuple[Run, Tally | None]]:
        """Newest first, and one to a name: the operator may not yet know that a namesake was deleted."""
        services = [s for s in self._services.values() if isinstance(s, RunService) and not s.subject.deleted]
        services.sort(key=lambda s: (s.subject.body["metadata"]["creationTimestamp"], s.owner.name))
        runs: dict[tuple[str, str], tuple[Run, Tally | None]] = {}
        for service in reversed(services):
            with suppress(ValidationError):  # its own service logs that; the other runs keep their series
                runs.setdefault((service.owner.namespace, service.owner.name), (service.run, service.tally))
        return list(runs.values())

    def _health(self) -> Iterator[Sample]:
        for kind in (BENCHMARKS, RUNS):
            services = [service for service in self._services.values() if service.kind is kind]
            yield Sample(Family.OBJECTS, {"kind": kind.name}, len(services))
            yield Sample(Family.STALLED_OBJECTS, {"kind": kind.name}, sum(s.stalled for s in services))
