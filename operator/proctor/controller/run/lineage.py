"""Runs that use an earlier run's work: `continueFrom` and `agent.replay`."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from proctor.api.attempt import Attempt, AttemptKey
from proctor.api.catalog import Catalog
from proctor.api.report import Outcome, Stage, fault
from proctor.api.result import ResultSpec
from proctor.api.run import Ancestor, Binding, RunSpec, Selection
from proctor.api.selection import select
from proctor.controller.run.results import result_of
from proctor.controller.run.state import RunState
from proctor.errors import ProctorError
from proctor.kube.resources import Run
from proctor.reasons import Reason, Redo, policy_of
from proctor.wording import some_of

# Grading is done afresh in a replay, so how the earlier run was graded no longer matters.
_GRADING_DEPARTURES = ("Judge",)


class EarlierRun(NamedTuple):
    run: Run
    catalog: Catalog


def descend(spec: RunSpec, binding: Binding, catalog: Catalog, earlier: EarlierRun) -> Binding:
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
        changes = catalog.differences(earlier.catalog, sorted(ours & theirs))
        agreements[f"catalog ({some_of(changes)})"] = not changes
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


def inherit(state: RunState, earlier_results: Iterable[ResultSpec]) -> None:
    """Notes what the earlier run leaves to each attempt that has no result yet."""
    run, results, parent = state.run, state.results, state.run.binding.lineage[0].name
    by_key = {AttemptKey(past.task, past.attempt): past for past in earlier_results}
    for key in results.open_keys():
        if not (past := by_key.get(key)):
            # Solving it afresh would pay for it twice, and give a model a second attempt.
            loss = fault(Reason.EARLIER_RUN_MISSING, f"its result in run {parent} was deleted")
            state.inherited_results[key] = result_of(
                run, results.tasks[key.task], state.new_attempt(key), loss
            )
        elif attempt := remaining_work(past, replay=run.spec.agent.replay is not None):
            state.inherited_attempts[key] = attempt
        else:
            origin = past.inherited_from or parent
            state.inherited_results[key] = past.model_copy(update={"inherited_from": origin})


def remaining_work(past: ResultSpec, replay: bool) -> Attempt | None:
    """The attempt at the stage from which it goes on, or None if its result stands."""
    attempt, redo = (
        Attempt(task=past.task, number=past.attempt, inherited=past.tries),
        policy_of(past.reason).redo,
    )
    if past.outcome is Outcome.SCORED:
        redo = Redo.GRADING if replay else Redo.NOTHING
    elif past.outcome is Outcome.AGENT_FAILED and redo is not Redo.SOLVING:
        redo = Redo.NOTHING
    elif past.outcome is Outcome.VERIFIER_FAILED and redo is Redo.STAGE:
        redo = Redo.GRADING
    if redo in (Redo.GRADING, Redo.STAGE) and attempt.solved:
        return attempt.at(Stage.VERIFY)
    # A container that was graded live is gone, and solving again would give the agent a second attempt.
    return attempt if redo in (Redo.STAGE, Redo.SOLVING) and not replay else None
