"""What a run would do with a catalog, by the operator's own rules."""

from pathlib import Path

from proctor import admission
from proctor.api.base import Json
from proctor.api.catalog import Catalog, Task
from proctor.api.report import Stage
from proctor.api.run import RunSpec
from proctor.api.selection import select
from proctor.cli.manifests import resources
from proctor.cli.manifests.reading import read_objects
from proctor.errors import ProctorError, UserError
from proctor.kube.resources import Benchmark
from proctor.specs import effective_settings


def read_run_manifest(file: Path) -> tuple[RunSpec, str | None]:
    """The run's spec, and its namespace if it names one."""
    runs = [
        item for item in read_objects(file) if isinstance(item, dict) and item.get("kind") == "EvaluationRun"
    ]
    if len(runs) != 1:
        raise UserError(f"{file} has {len(runs)} EvaluationRuns; give a file with one")
    if found := resources.check(runs[0]):
        raise UserError(f"{file}: {found[0]}")
    return RunSpec.model_validate(resources.as_applied(runs[0]["spec"])), runs[0]["metadata"].get("namespace")


def listing(catalog: Catalog) -> list[Json]:
    sets = {name: set(members) for name, members in catalog.sets.items()}
    return [
        {
            "id": task.id,
            "category": task.category,
            "sets": [name for name in sets if task.id in sets[name]],
            "cpu": task.resources.cpu,
            "memoryMi": task.resources.memory_mi,
            "gpus": task.resources.gpus,
            "agentSeconds": task.solve.timeout_seconds,
            "verifierSeconds": task.verify.timeout_seconds,
            "needsJudge": task.needs_judge,
            "image": task.image,
            "blocked": task.blocked,
        }
        for task in catalog.tasks
    ]


def preview(spec: RunSpec, benchmark: Benchmark, catalog: Catalog) -> tuple[list[Json], ProctorError | None]:
    """The selected tasks under the run's terms, and what would keep the run from starting."""
    tasks = select(catalog, spec.tasks)
    rows = [row | _terms(spec, tasks[row["id"]]) for row in listing(catalog) if row["id"] in tasks]
    try:
        admission.ready_catalog(spec, benchmark)
        admission.check(spec, benchmark.spec, catalog, tasks.values())
    except ProctorError as error:
        return rows, error
    return rows, None


def _terms(spec: RunSpec, task: Task) -> Json:
    """Every attempt uses all of its time at its limits. Tries after a fault come on top."""
    seconds = {stage: effective_settings.timeout_seconds(spec, task, stage) for stage in Stage}
    cpu_hours = gpu_hours = 0.0
    for stage in [Stage.VERIFY] if spec.agent.replay else Stage:
        overhead = task.side(stage).preflight_seconds + spec.agent.overhead_seconds * (stage is Stage.SOLVE)
        hours = spec.attempts * (seconds[stage] + overhead) / 3600
        cpu_hours += hours * float(effective_settings.requests_and_limits(spec, task.at(stage))[1].cpu)
        gpu_hours += hours * task.at(stage).resources.gpus
    limits = effective_settings.requests_and_limits(spec, task)[1]
    return {
        "cpu": float(limits.cpu),
        "memoryMi": round(limits.memory / effective_settings.MIB),
        "agentSeconds": seconds[Stage.SOLVE],
        "verifierSeconds": seconds[Stage.VERIFY],
        "cpuHours": cpu_hours,
        "gpuHours": gpu_hours,
    }
