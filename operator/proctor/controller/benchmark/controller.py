"""Takes a Benchmark from its spec to a stored catalog."""

import asyncio
from datetime import UTC, datetime

from proctor.api.base import Json
from proctor.api.benchmark import BenchmarkPhase, BenchmarkStatus
from proctor.api.packed_catalog import PackedCatalog
from proctor.api.report import fault
from proctor.controller.base import IDLE_SECONDS, Controller
from proctor.controller.benchmark import status as statuses
from proctor.controller.observed_state import ObservedState
from proctor.controller.pending import PENDING_SECONDS
from proctor.controller.source_jobs import report_of, retry_at, was_lost
from proctor.kube.client import BENCHMARKS, PODS, ApiError
from proctor.kube.jobs import Job
from proctor.kube.names import index_job_name
from proctor.kube.resources import Benchmark
from proctor.reasons import Reason
from proctor.specs.jobs import index_job


class BenchmarkController(Controller):
    kind = BENCHMARKS

    async def reconcile(self, body: Json) -> float:
        benchmark, children = Benchmark.of(body), self.children
        name = index_job_name(benchmark)
        observed = await self.observer.observe(lambda job: job.name == name)
        indexed = await self._is_indexed(benchmark, name)
        for job in observed.jobs.values():
            if not job.gone and (indexed or job.name != name or was_lost(job, observed)):
                await children.delete(job)
        children.forget_gone(needed=lambda job: False)
        if indexed:
            await self.write_status(body, self._with_image(benchmark, benchmark.status))
            return IDLE_SECONDS
        current = next((job for job in observed.jobs.values() if job.uid in children.jobs), None)
        status = await self._index(benchmark, name, current, observed)
        await self.write_status(body, self._with_image(benchmark, status))
        return PENDING_SECONDS

    def failing_status(self, body: Json, reason: Reason, message: str) -> BenchmarkStatus | None:
        return statuses.failing(body, reason, message, datetime.now(UTC))

    def _with_image(self, benchmark: Benchmark, status: BenchmarkStatus) -> BenchmarkStatus:
        settings = self.context.settings
        return status.but(
            step_image=settings.step_image,
            image_pull_secrets=settings.pull_secrets,
            site=settings.site(benchmark.spec.storage),
        )

    async def _is_indexed(self, benchmark: Benchmark, name: str) -> bool:
        status = benchmark.status
        if not (status.phase is BenchmarkPhase.READY and status.index_job == name and status.catalog):
            return False
        return await self.context.catalogs.read(self.owner.namespace, status.catalog.digest) is not None

    async def _index(
        self, benchmark: Benchmark, name: str, job: Job | None, observed: ObservedState
    ) -> BenchmarkStatus:
        if job is None:
            try:
                await self.children.create(index_job(benchmark, self.context.settings))
            except ApiError as error:
                if not error.is_refusal:
                    raise
                return statuses.failed(
                    benchmark, name, fault(Reason.JOB_REJECTED, error.message), observed.now
                )
        if job is None or (report := report_of(job, observed)) is None:
            return statuses.indexing(benchmark, name, job, observed)
        if report.digest:
            if status := await self._take_catalog(
                benchmark, name, report.digest, observed.pods[job.uid][0].name
            ):
                return status
            report = fault(Reason.CATALOG_MISSING, "the index Job's log does not hold the whole catalog")
        status = statuses.failed(benchmark, name, report, observed.now)
        if observed.now >= retry_at(job, statuses.failing_since(status)):
            await self.children.delete(job)
        return status

    async def _take_catalog(
        self, benchmark: Benchmark, name: str, digest: str, pod: str
    ) -> BenchmarkStatus | None:
        catalogs, namespace = self.context.catalogs, self.owner.namespace
        if not (catalog := await catalogs.load(namespace, digest, keeper=self.owner)):
            log = await self.context.client.request("GET", PODS.path(namespace, pod, "log?container=index"))
            if not (packed := PackedCatalog.from_log(log.decode(errors="replace"))).matches(digest):
                return None
            await catalogs.store(self.owner, packed)
            catalog = await asyncio.to_thread(packed.unpack)
        return statuses.ready(benchmark, name, digest, catalog, datetime.now(UTC))
