"""Takes a Benchmark from its spec to a stored catalog."""

from datetime import UTC, datetime

from proctor.api.base import Json
from proctor.api.benchmark import BenchmarkPhase, BenchmarkStatus
from proctor.api.packed_catalog import PackedCatalog
from proctor.controller.observed.scene import Scene
from proctor.controller.reconcile import benchmark as statuses
from proctor.controller.reconcile.blame import fault
from proctor.controller.reconcile.trouble import troubled_benchmark
from proctor.controller.services.base import IDLE_SECONDS, WATCHFUL_SECONDS, Service
from proctor.kube.client import BENCHMARKS, PODS, ApiError
from proctor.kube.jobs import Job
from proctor.kube.names import index_job_name
from proctor.kube.resources import Benchmark
from proctor.reasons import Reason
from proctor.specs.jobs import index_job


class BenchmarkService(Service):
    kind = BENCHMARKS

    async def reconcile(self) -> float:
        basis, children = self.subject.body, self.lookout.children
        benchmark = Benchmark.of(basis)
        name = index_job_name(benchmark)
        scene = await self.lookout.look(lambda job: job.name == name)
        indexed = await self._is_indexed(benchmark, name)
        for job in scene.jobs:
            if not job.gone and (indexed or job.name != name or statuses.was_lost(job, scene)):
                await children.delete(job)
        children.forget_gone(needed=set())
        if indexed:
            return IDLE_SECONDS
        current = next((job for job in scene.jobs if job.uid in children.jobs), None)
        status = await self._index(benchmark, name, current, scene)
        await self.subject.write_status(basis, status)
        return WATCHFUL_SECONDS

    def troubled(self, basis: Json, reason: str, message: str) -> BenchmarkStatus | None:
        return troubled_benchmark(basis, reason, message, datetime.now(UTC))

    async def _is_indexed(self, benchmark: Benchmark, name: str) -> bool:
        status = benchmark.status
        if not (status.phase is BenchmarkPhase.READY and status.index_job == name and status.catalog):
            return False
        return await self.context.catalogs.read(self.owner.namespace, status.catalog.digest) is not None

    async def _index(self, benchmark: Benchmark, name: str, job: Job | None, scene: Scene) -> BenchmarkStatus:
        if job is None:
            try:
                await self.lookout.children.create(index_job(benchmark, self.context.settings))
            except ApiError as error:
                if not error.is_refusal:
                    raise
                return statuses.failed(benchmark, name, fault(Reason.JOB_REJECTED, error.message), scene.now)
        if job is None or (report := statuses.index_report(job, scene)) is None:
            return statuses.indexing(benchmark, name, job, scene)
        if report.digest:
            if status := await self._take_catalog(
                benchmark, name, report.digest, scene.pods[job.uid][0].name
            ):
                return status
            report = fault(Reason.CATALOG_MISSING, "the index Job's log does not hold the whole catalog")
        status = statuses.failed(benchmark, name, report, scene.now)
        if scene.now >= statuses.retry_at(status, job):
            await self.lookout.children.delete(job)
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
            catalog = packed.unpack()
        return statuses.ready(benchmark, name, digest, catalog, datetime.now(UTC))
