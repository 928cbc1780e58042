"""Gives each run and Benchmark a service, and passes it the events that concern it."""

import asyncio

from proctor.api import labels
from proctor.api.base import Json
from proctor.controller.context import Context
from proctor.controller.services.base import Service
from proctor.controller.services.benchmark import BenchmarkService
from proctor.controller.services.run import RunService


class Dispatcher:
    def __init__(self, context: Context) -> None:
        self.services: dict[str, Service] = {}  # by the UID of their object
        self._context = context
        self._tasks: set[asyncio.Task[None]] = set()

    def run_changed(self, body: Json, deleted: bool) -> None:
        self._subject_changed(RunService, body, deleted)

    def benchmark_changed(self, body: Json, deleted: bool) -> None:
        self._subject_changed(BenchmarkService, body, deleted)
        for service in self.services.values():
            if isinstance(service, RunService) and not service.subject.body.get("status", {}).get("binding"):
                service.wake()

    def job_changed(self, body: Json, deleted: bool) -> None:
        if service := self._service_of(body):
            service.lookout.children.note_job(body, deleted)
            service.wake()

    def pod_changed(self, body: Json, deleted: bool) -> None:
        if service := self._service_of(body):
            service.lookout.children.note_pod(body, deleted)
            service.wake()

    def _service_of(self, child: Json) -> Service | None:
        # A child that arrives before its owner is not lost: a service begins with a live list.
        return self.services.get(child["metadata"]["labels"].get(labels.OWNER_UID))

    def _subject_changed(self, kind: type[Service], body: Json, deleted: bool) -> None:
        uid = body["metadata"]["uid"]
        if uid not in self.services:
            self.services[uid] = kind(self._context, body)
            task = asyncio.create_task(self._serve(uid))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self.services[uid].subject.note(body, deleted)
        self.services[uid].wake()

    async def _serve(self, uid: str) -> None:
        await self.services[uid].serve()
        del self.services[uid]
