"""What the operator remembers of a bound run. All of it is read back from the cluster after a restart."""

from dataclasses import dataclass, field

from proctor.api.attempt import Attempt, AttemptKey
from proctor.api.catalog import Catalog
from proctor.api.common import Departure
from proctor.api.report import Stage
from proctor.api.result import ResultSpec
from proctor.api.selection import select
from proctor.controller.context import Context
from proctor.controller.reconcile.blame import fault
from proctor.controller.reconcile.departures import deleted_results, departures
from proctor.controller.reconcile.lineage import inherit
from proctor.controller.reconcile.records import result_of
from proctor.controller.reconcile.snapshot import Inheritance
from proctor.controller.reconcile.tally import Tally
from proctor.errors import NotYetError
from proctor.kube.resources import Run
from proctor.kube.results import list_results
from proctor.reasons import Reason


@dataclass
class Progress:
    catalog: Catalog
    tally: Tally
    departures: list[Departure]
    inheritance: Inheritance = field(default_factory=Inheritance)

    def add(self, result: ResultSpec) -> None:
        self.tally.add(result)
        self.inheritance.settle(AttemptKey(result.task, result.attempt))


async def load_progress(context: Context, run: Run) -> Progress:
    namespace, binding = run.owner.namespace, run.binding
    if not (catalog := await context.catalogs.load(namespace, binding.catalog_digest, keeper=run.owner)):
        message = (
            f"catalog {binding.catalog_digest} was deleted; index the same sources again to bring it back"
        )
        raise NotYetError(Reason.CATALOG_MISSING, message)
    tasks = select(catalog, binding.tasks or run.spec.tasks)
    tally = Tally(tasks, run.spec.attempts, run.status.start_time if binding.lineage else None)
    progress = Progress(catalog, tally, departures(run, catalog, tasks.values()))
    async for result in list_results(context.client, namespace, run.owner.uid, run.status.recorded):
        progress.add(result)
    progress.departures += deleted_results(run, tally.recorded)
    if binding.lineage and not run.status.phase.ended:
        progress.inheritance = await _load_inheritance(context, run, progress.tally)
    return progress


async def _load_inheritance(context: Context, run: Run, tally: Tally) -> Inheritance:
    parent, inheritance = run.binding.lineage[0], Inheritance()
    async for past in list_results(context.client, run.owner.namespace, parent.uid, tally.total):
        if tally.is_open(key := AttemptKey(past.task, past.attempt)):
            if isinstance(legacy := inherit(run.spec, past, parent.name), Attempt):
                inheritance.tickets[key] = legacy
            else:
                inheritance.results[key] = legacy
    # Solving these afresh would pay for them twice, and give a model a second attempt.
    loss = fault(Reason.EARLIER_RUN_MISSING, f"its result in run {parent.name} was deleted")
    for key in (key for keys in tally.open.values() for key in keys):
        if key not in inheritance.tickets and key not in inheritance.results:
            ticket = Attempt(task=key.task, number=key.attempt, stage=Stage.SOLVE)
            inheritance.results[key] = result_of(run, tally.tasks[key.task], ticket, loss)
    return inheritance
