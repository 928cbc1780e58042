"""Has a Job copy `agent.submissions` into the storage. Until it has, the run is not bound."""

from dataclasses import replace
from datetime import datetime

from proctor.api.run import Binding, FetchedSubmissions
from proctor.controller.base import Controller
from proctor.controller.pending import why_pending
from proctor.controller.source_jobs import report_of, retry_at, was_lost
from proctor.errors import NotYetError
from proctor.kube.catalogs import shard_names
from proctor.kube.client import ApiError
from proctor.kube.resources import Run
from proctor.reasons import Reason
from proctor.specs.jobs import fetch_job


async def fetch_submissions(
    controller: Controller, run: Run, binding: Binding, created_at: datetime
) -> FetchedSubmissions:
    """Raises NotYetError until they are there."""
    children, context = controller.children, controller.context
    observed = await controller.observer.observe(lambda job: True)
    children.forget_gone(needed=lambda job: False)
    job = next((job for job in observed.jobs.values() if not job.gone), None)
    reading = NotYetError(Reason.FETCHING, "a Job is copying the submissions into the storage")
    if job and (run.spec.cancel or was_lost(job, observed)):
        await children.delete(job)
    elif job and (report := report_of(job, observed)):
        if not report.outcome:
            return FetchedSubmissions.model_validate(report.details)
        if observed.now > retry_at(job, created_at):
            await children.delete(job)
        raise NotYetError(Reason(report.reason), report.message)
    elif job and (pending := why_pending(job, observed)) and pending.reason != Reason.STARTING:
        raise NotYetError(Reason(pending.reason), pending.message)
    elif not (job or run.spec.cancel):
        catalog = await context.catalogs.read(run.owner.namespace, binding.catalog_digest)
        bound = replace(run, status=run.status.but(binding=binding))
        try:
            if catalog:
                await children.create(fetch_job(bound, shard_names(catalog), context.settings))
        except ApiError as error:
            if error.is_refusal:
                raise NotYetError(Reason.API_REFUSED, error.message) from error
            raise
    raise reading
