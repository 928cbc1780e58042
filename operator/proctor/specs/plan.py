"""The plan that a Job's steps follow."""

from proctor import agents
from proctor.api.attempt import Attempt
from proctor.api.catalog import Task
from proctor.api.egress import ANY_HOST
from proctor.api.plan import Phase, Plan, Submission
from proctor.api.report import Stage
from proctor.specs import effective_settings
from proctor.specs.run_network import PodNetwork, RunNetwork
from proctor.storage.layout import attempt_folder


def plan_of(network: RunNetwork, own_network: PodNetwork, task: Task, attempt: Attempt) -> Plan:
    run, catalog = network.run, network.catalog
    spec, benchmark = run.spec, run.binding.benchmark
    limits = effective_settings.requests_and_limits(spec, task)[1]
    undeclared = effective_settings.undeclared_limits(spec, task.resources)
    resources = task.resources.but(
        cpu=float(limits.cpu),
        memory_mi=int(limits.memory) // effective_settings.MIB,
        storage_mi=limits.disk_mi,
        undeclared=undeclared,
        unlimited=[name for name in task.resources.unlimited if not getattr(spec.pod.resources.limits, name)],
    )
    plan = Plan(
        format=catalog.format,
        stage=attempt.stage,
        task=task.model_copy(update={"resources": resources}),
        attempt=attempt.number,
        try_number=attempt.try_number,
        phases=[_with_openness(network, task, phase) for phase in own_network.phases],
        egress=own_network.egress,
        storage=benchmark.storage,
        folder=attempt_folder(run.owner.uid, task.id, attempt.number),
        whole_gpus=effective_settings.needs_whole_gpus(spec, task),
        template_values=benchmark.template_values,
    )
    adapter = agents.adapter(spec.agent)
    opens_solution = task.sealed_solution and adapter.reads_solution
    if plan.grades or opens_solution or adapter.is_visitor:
        plan = plan.but(password_from=benchmark.verifiers.password_from)
    if attempt.stage is Stage.SOLVE:
        fetched = run.binding.submissions
        return plan.but(
            agent=spec.agent,
            installed_agent=run.binding.installed_agent,
            answers=network.answers,
            interrupted=[past.files for past in reversed(attempt.solves) if past.files],
            ready_made=fetched.folder if fetched else None,
        )
    assert attempt.solved and attempt.solved.files
    return plan.but(
        submission=Submission(folder=attempt.solved.files, digest=attempt.solved.submission_digest),
        lost_tries={past.number: past.files for past in attempt.lost_verifications if past.files},
    )


def _with_openness(network: RunNetwork, task: Task, phase: Phase) -> Phase:
    """Notes on the phase's upstream whether neither the task nor the run limits the phase's network."""
    if not phase.upstream:
        return phase
    _, hosts_at_work = task.hosts_in(phase.stage, phase.step)
    is_open = hosts_at_work == [ANY_HOST] and network.reach(phase.stage) == "Internet"
    return phase.but(upstream=phase.upstream.but(network_is_open=is_open))
