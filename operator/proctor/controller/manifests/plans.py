"""The plan that a Job's steps follow."""

from proctor.api.catalog import Catalog, Task
from proctor.api.plan import Plan, Submission
from proctor.api.report import Stage
from proctor.controller import terms
from proctor.controller.observed.resources import Run
from proctor.controller.observed.tickets import Ticket
from proctor.storage.layout import attempt_folder


def plan_of(run: Run, catalog: Catalog, task: Task, ticket: Ticket) -> Plan:
    plan = _stage_plan(run, catalog, task, ticket, ticket.stage)
    if ticket.stage is Stage.SOLVE:
        interrupted = [p.files for p in reversed(ticket.history) if p.stage is Stage.SOLVE and p.files]
        grading = _stage_plan(run, catalog, task, ticket, Stage.VERIFY) if task.shared else None
        return plan.model_copy(
            update={"agent": run.spec.agent, "interrupted": interrupted, "grading": grading}
        )
    assert ticket.solved and ticket.solved.files
    submission = Submission(folder=ticket.solved.files, digest=ticket.solved.submission_digest)
    return plan.model_copy(update={"submission": submission})


def _stage_plan(run: Run, catalog: Catalog, task: Task, ticket: Ticket, stage: Stage) -> Plan:
    spec, benchmark = run.spec, run.binding.benchmark
    limits = terms.requests_and_limits(spec, task)[1]
    resources = task.resources.model_copy(update={"cpu": float(limits.cpu), "storage_mi": limits.disk_mi})
    return Plan(
        format=catalog.format,
        stage=stage,
        task=task.model_copy(update={"resources": resources}),
        attempt=ticket.attempt,
        try_number=ticket.number,
        timeout_seconds=terms.timeout_seconds(spec, task, stage),
        storage=benchmark.storage,
        folder=attempt_folder(run.owner.uid, task.id, ticket.attempt),
        upstream=terms.upstream(run, catalog, stage) if stage is Stage.SOLVE or task.needs_judge else None,
        whole_gpus=terms.needs_whole_gpus(spec, task),
        password_from=benchmark.verifiers.password_from if stage is Stage.VERIFY else None,
        template_values=benchmark.template_values,
    )
