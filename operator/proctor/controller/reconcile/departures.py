"""Every way in which a run differs from its benchmark's official settings."""

from collections.abc import Collection, Iterator

from proctor.api.catalog import Catalog, Task
from proctor.api.common import Departure
from proctor.api.report import Stage
from proctor.kube.resources import Run
from proctor.reasons import Reason
from proctor.specs import effective_settings

_RESULT_DELETED = Departure(
    type=Reason.RESULT_DELETED, message="TaskResults were deleted, so their attempts were made again"
)


def departures(run: Run, catalog: Catalog, tasks: Collection[Task]) -> list[Departure]:
    own = [Departure(type=kind, message=message) for kind, message in _own(run, catalog, tasks)]
    found = [*own, *catalog.departures]
    for parent in run.binding.lineage[:1]:
        found += [
            Departure(type=departure.type, message=f"in {parent.name}: {departure.message}")
            for departure in parent.departures
            if departure not in found
        ]
    return found


def deleted_results(run: Run, found: int) -> list[Departure]:
    """Deleting the bad results of a run must not be a way to a better final score."""
    counts = run.status.tasks
    fewer = counts is not None and found < counts.total - counts.pending - counts.running
    return [_RESULT_DELETED] if fewer or _RESULT_DELETED in run.status.departures else []


def _own(run: Run, catalog: Catalog, tasks: Collection[Task]) -> Iterator[tuple[str, str]]:
    spec = run.spec
    if len(tasks) < catalog.suite_size:
        yield "Subset", f"{len(tasks)} of the suite's {catalog.suite_size} tasks are selected"
    judge, official = effective_settings.upstream(run, catalog, Stage.VERIFY), catalog.judge
    if judge and official and any(task.needs_judge for task in tasks):
        ours, theirs = f"{judge.model} x{judge.repeats}", f"{official.model} x{official.repeats}"
        if ours != theirs:
            yield "Judge", f"the judge is {ours}, not {theirs}"
    elif judge and any(task.needs_judge for task in tasks):
        yield "Judge", f"the judge is {judge.model}, whichever model a verifier asks for"
    for stage, who in ((Stage.SOLVE, "agent"), (Stage.VERIFY, "verifier")):
        for task in tasks:
            if (limit := effective_settings.timeout_seconds(spec, task, stage)) != task.side(
                stage
            ).timeout_seconds:
                yield "Limits", f"the {who} has {limit} s on every task, not the official time"
                break
    if spec.budget.tokens_per_task:
        yield "Limits", f"the agent is stopped after {spec.budget.tokens_per_task:,} tokens"
    if overrides := {side: amounts.to_dict() for side, amounts in spec.pod.resources if amounts.to_dict()}:
        listed = (f"{side}.{name}={value}" for side in overrides for name, value in overrides[side].items())
        yield "Resources", f"the tasks' own resources are overridden: {', '.join(listed)}"
    if spec.gpu.allow_shared and any(task.timed and task.resources.gpus for task in tasks):
        yield "SharedGpu", "timed tasks may run on time-sliced, MPS or MIG devices"
    if spec.gpu.products and any(task.resources.gpu_types for task in tasks):
        yield "Resources", "spec.gpu.products takes the place of the tasks' own GPU types"
    if spec.network.mode == "Restricted":
        yield "Network", "tasks have no access to the internet"
    if spec.agent.replay:
        yield "Replay", f"the submissions of {spec.agent.replay.run} are graded again"
