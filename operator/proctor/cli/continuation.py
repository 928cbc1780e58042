"""`proctor continue`: a new run that does only what an ended one has left."""

import itertools
import re

from proctor.api.base import API_VERSION, Json
from proctor.api.run import RunSpec, Selection
from proctor.cli.cluster.connection import Cluster
from proctor.cli.cluster.runs import read_run
from proctor.cli.output import print_json
from proctor.errors import UserError
from proctor.kube.client import RUNS
from proctor.kube.resources import Run
from proctor.reasons import Reason

_MAX_NAME = 63
# With one of these, a GitOps tool would take the new run for its own, and prune it.
_TRACKING_LABEL = re.compile(
    r"^app\.kubernetes\.io/(instance|managed-by)$|(argoproj\.io|fluxcd\.io|applyset\.kubernetes\.io|k14s\.io)/"
)


def continue_run(
    cluster: Cluster, name: str, accept: list[str], attempts: int | None, all_tasks: bool, dry_run: bool
) -> None:
    acceptable = [reason.value for reason in Reason if reason.policy.acceptable]
    if wrong := [reason for reason in accept if reason not in acceptable]:
        raise UserError(f"--accept takes one of {', '.join(acceptable)}, and not {wrong[0]!r}")
    run, others = read_run(cluster, name), cluster.items(RUNS)
    if not run.status.phase.ended:
        raise UserError(f"run {name} has not ended; wait for it, or cancel it")
    if attempts and attempts < run.spec.attempts:
        raise UserError(f"--attempts is the new total, and run {name} already has {run.spec.attempts}")
    grown = continuing_spec(run, accept).but(
        attempts=attempts or run.spec.attempts,
        tasks=Selection(set=run.spec.tasks.set) if all_tasks else run.spec.tasks,
    )
    if run.status.final and (grown.attempts, grown.tasks) == (run.spec.attempts, run.spec.tasks):
        raise UserError(f"run {name} is final, so nothing is left to do; --attempts or --all-tasks adds work")
    new_name = _free_name(name, {body["metadata"]["name"] for body in others})
    metadata: Json = {"name": new_name, "namespace": cluster.namespace}
    labels = {key: value for key, value in run.labels.items() if not _TRACKING_LABEL.search(key)}
    metadata |= {"labels": labels} if labels else {}
    spec = grown.model_dump(mode="json", exclude_defaults=True)
    manifest = {"apiVersion": API_VERSION, "kind": run.owner.kind, "metadata": metadata, "spec": spec}
    if dry_run:
        print_json(manifest)
        return
    if rival := next((body["metadata"]["name"] for body in others if _continues(body, run)), None):
        raise UserError(
            f"run {rival} already continues {name}; go on with that one, or the work is paid twice"
        )
    if not cluster.ask(lambda: cluster.client.create(RUNS, manifest)):
        raise UserError(f"run {new_name} has just been created by somebody else")
    print(f"Run {new_name} continues {name}. Follow it with: proctor watch {new_name} -n {cluster.namespace}")


def continuing_spec(run: Run, accept: list[str]) -> RunSpec:
    """A replay goes on with the agent whose work it graded, in case some of that is missing."""
    spec = run.examined.but(cancel=False, suspend=False)
    if not run.status.binding or spec.agent.replay:  # it has nothing of its own to hand on
        return spec
    return RunSpec.model_validate(
        spec.to_dict() | {"continueFrom": {"run": run.owner.name, "accept": accept}}
    )


def _continues(body: Json, run: Run) -> bool:
    status = body.get("status", {})
    lineage = status.get("binding", {}).get("lineage")
    if body["spec"].get("continueFrom", {}).get("run") != run.owner.name:
        return False
    return bool(
        lineage[0]["uid"] == run.owner.uid if lineage else status.get("phase", "Pending") == "Pending"
    )


def _free_name(name: str, taken: set[str]) -> str:
    """my-run is followed by my-run-continued, and that by my-run-continued-2."""
    stem = re.sub(r"-continued(-\d+)?$", "", name)
    suffixes = ("-continued" + (f"-{number}" if number > 1 else "") for number in itertools.count(1))
    names = (stem[: _MAX_NAME - len(suffix)].rstrip(".") + suffix for suffix in suffixes)
    return next(each for each in names if each not in taken)
