"""Runs that use an earlier run's work: `continueFrom` and `agent.replay`."""

from collections.abc import Container
from dataclasses import dataclass

from proctor.api.attempt import Attempt
from proctor.api.catalog import Catalog
from proctor.api.common import Isolation
from proctor.api.report import Outcome, Stage
from proctor.api.result import ResultSpec
from proctor.api.run import Ancestor, Binding, RunSpec, Selection
from proctor.api.selection import select
from proctor.errors import ProctorError
from proctor.kube.resources import Run
from proctor.reasons import Reason

# Grading is done afresh in a replay, so how the earlier run was graded no longer matters.
_GRADING_DEPARTURES = ("Judge",)


@dataclass(frozen=True)
class Earlier:
    run: Run
    catalog: Catalog


def descend(spec: RunSpec, binding: Binding, catalog: Catalog, earlier: Earlier) -> Binding:
    """Adds the lineage to a binding, if the two runs fit together."""
    past = earlier.run
    past_selection = past.binding.tasks or past.spec.tasks
    if spec.agent.replay and spec.tasks == Selection():
        binding = binding.model_copy(update={"tasks": past_selection})
    ours = select(catalog, binding.tasks or spec.tasks).keys()
    theirs = select(earlier.catalog, past_selection).keys()
    agreements = {"storage": binding.benchmark.storage == past.binding.benchmark.storage}
    if spec.agent.replay:
        _check_separate(ours, catalog, earlier.catalog)
        agreements["format"] = catalog.format is earlier.catalog.format
        agreements["tasks"] = ours <= theirs
        agreements["attempts"] = spec.attempts <= past.spec.attempts
    else:
        agreements["catalog"] = binding.catalog_digest == past.binding.catalog_digest
        agreements["scoring policy"] = binding.metric_definition == past.binding.metric_definition
        agreements["agent"] = spec.agent == past.spec.agent
        agreements["model"] = _identity(spec) == _identity(past.spec)
        agreements["tasks"] = ours == theirs
        agreements["attempts"] = spec.attempts == past.spec.attempts
    if differing := [aspect for aspect, agrees in agreements.items() if not agrees]:
        message = f"this run differs from {past.owner.name} in: {', '.join(differing)}"
        raise ProctorError(Reason.EARLIER_RUN_DIFFERS, f"{message}; make them agree, or start afresh")
    void = ("Subset", *(_GRADING_DEPARTURES if spec.agent.replay else ()))
    departures = [departure for departure in past.status.departures if departure.type not in void]
    parent = Ancestor(name=past.owner.name, uid=past.owner.uid, departures=departures)
    older = [ancestor.model_copy(update={"departures": []}) for ancestor in past.binding.lineage]
    return binding.model_copy(update={"lineage": [parent, *older]})


def _check_separate(ids: Container[str], *catalogs: Catalog) -> None:
    if shared := [task.id for each in catalogs for task in each.tasks if task.shared and task.id in ids]:
        raise ProctorError(
            Reason.AGENT_UNFIT,
            f"spec.agent.replay: {shared[0]} has Shared isolation, which grades a live container and leaves"
            " nothing to grade again; exclude such tasks, or start afresh",
        )


def _identity(spec: RunSpec) -> object:
    # A new key or address is often the very cure, and does not make it another model.
    return spec.model and (spec.model.name, spec.model.protocol, spec.model.parameters)


def inherit(spec: RunSpec, past: ResultSpec, parent: str) -> ResultSpec | Attempt:
    """The earlier result itself if it stands, or else the Job that does what is left."""
    ticket = Attempt(task=past.task, number=past.attempt, stage=Stage.SOLVE, inherited=past.tries)
    kept = past.model_copy(update={"inherited_from": past.inherited_from or parent})
    if past.outcome is Outcome.AGENT_FAILED or (past.outcome is Outcome.SCORED and not spec.agent.replay):
        return kept
    if past.outcome is Outcome.VERIFIER_FAILED and past.isolation is Isolation.SHARED:
        return kept  # its container is gone, and solving again would give the agent a second attempt
    if ticket.solved and past.reason != Reason.SUBMISSION_MISSING:
        return ticket.at(Stage.VERIFY)
    return kept if spec.agent.replay else ticket
