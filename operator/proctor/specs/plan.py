"""The plan that a Job's steps follow."""

from proctor.api.attempt import Attempt
from proctor.api.catalog import Catalog, Task
from proctor.api.plan import Plan, Submission
from proctor.api.report import Stage
from proctor.kube.resources import Run
from proctor.specs import effective_settings
from proctor.storage.layout import attempt_folder


def plan_of(run: Run, catalog: Catalog, task: Task, attempt: Attempt) -> Plan:
    plan = _stage_plan(run, catalog, task, attempt, attempt.stage)
    if attempt.stage is Stage.SOLVE:
        interrupted = [p.files for p in reversed(attempt.history) if p.stage is Stage.SOLVE and p.files]
        grading = _stage_plan(run, catalog, task, attempt, Stage.VERIFY) if task.shared else None
        return plan.model_copy(
            update={"agent": run.spec.agent, "interrupted": interrupted, "grading": grading}
        )
    assert attempt.solved and attempt.solved.files
    submission = Submission(folder=attempt.solved.files, digest=attempt.solved.submission_digest)
    return plan.model_copy(update={"submission": submission})


def _stage_plan(run: Run, catalog: Catalog, task: Task, attempt: Attempt, stage: Stage) -> Plan:
    spec, benchmark = run.spec, run.binding.benchmark
    limits = effective_settings.requests_and_limits(spec, task)[1]
    resources = task.resources.model_copy(update={"cpu": float(limits.cpu), "storage_mi": limits.disk_mi})
    return Plan(
        format=catalog.format,
        stage=stage,
        task=task.model_copy(update={"resources": resources}),
        attempt=attempt.number,
        try_number=attempt.try_number,
        timeout_seconds=effective_settings.timeout_seconds(spec, task, stage),
        storage=benchmark.storage,
        folder=attempt_folder(run.owner.uid, task.id, attempt.number),
        upstream=effective_settings.upstream(run, catalog, stage)
        if stage is Stage.SOLVE or task.needs_judge
        else None,
        whole_gpus=effective_settings.needs_whole_gpus(spec, task),
        password_from=benchmark.verifiers.password_from if stage is Stage.VERIFY else None,
        template_values=benchmark.template_values,
    )
