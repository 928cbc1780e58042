"""`proctor prune`: lists what a Benchmark's storage holds, and deletes the files of deleted runs."""

import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import typer
from rich.filesize import decimal

from proctor.api.stored_record import StoredRun
from proctor.cli.cluster.connection import Cluster
from proctor.cli.cluster.runs import parse
from proctor.cli.cluster.stored_files import inventory
from proctor.cli.output import counted
from proctor.cli.terminal import line, show, table
from proctor.errors import UserError
from proctor.kube.client import BENCHMARKS, RUNS
from proctor.kube.resources import Benchmark, Run
from proctor.specs.reader import StorageAccess
from proctor.wording import some_of

_ENDED = ("Succeeded", "Failed", "Cancelled")


@dataclass(frozen=True)
class Entry:
    stored: StoredRun
    name: str
    kept_for: str  # empty if it goes


def prune(cluster: Cluster, benchmark: str, names: list[str], confirmed: bool) -> None:
    access = StorageAccess.of_benchmark(parse(Benchmark, cluster.require(BENCHMARKS, benchmark)))
    held = inventory(cluster, access, with_sizes=True)

    def judged() -> list[Entry]:
        live = [parse(Run, body) for body in cluster.items(RUNS)]
        return judge(held.runs, live, cluster.namespace, names)

    entries = judged()
    going = {entry.stored.uid: entry.stored.size for entry in entries if not entry.kept_for}
    rows = [
        [each.name, each.stored.uid, decimal(each.stored.size), each.kept_for or "can go"] for each in entries
    ]
    rows.append(["(indexed tasks)", "", decimal(held.task_bytes), "kept: all runs share them"])
    show([*table(["RUN", "UID", "SIZE", "STATE"], rows, ["SIZE"]), line()])
    if names and not going:
        raise UserError("nothing was deleted; the table says why")
    if not going:
        print("Nothing can be deleted. A run's files can go once the run itself is deleted.")
        return
    what = f"the results and files of {counted(len(going), 'run')} ({decimal(sum(going.values()))})"
    if not (confirmed or (sys.stdin.isatty() and typer.confirm(f"Delete {what} for good?"))):
        print(f"Nothing was deleted. --yes deletes {what}.")
        return
    if needed := [each.name for each in judged() if each.kept_for and each.stored.uid in going]:
        raise UserError(f"nothing was deleted, since a run has come to need {some_of(needed)}; look again")
    inventory(cluster, access, delete=going)
    print(f"Deleted {what}.")


def judge(
    stored: Iterable[StoredRun], live: list[Run], namespace: str, names: Collection[str]
) -> list[Entry]:
    """The largest first. With no `names`, all are meant that are known to be deleted."""
    existing = {run.owner.uid: run.owner.name for run in live}
    runs = {run.uid: run for run in sorted(stored, key=lambda run: -run.size)}
    called = {
        uid: existing.get(uid) or (run.heading.name if run.heading else "?") for uid, run in runs.items()
    }
    if unknown := [name for name in names if name not in runs and name not in called.values()]:
        raise UserError(f"the storage has no run {unknown[0]}; leave the names out to see what it has")
    causes = {
        uid: "it is in the cluster" if uid in existing else _cause_to_keep(run, namespace, names)
        for uid, run in runs.items()
    }
    # A lineage has every ancestor, so whoever stays names all that it needs.
    needs = [
        (run.owner.name, [each.uid for each in run.binding.lineage]) for run in live if run.status.binding
    ]
    needs += [(called[uid], run.heading.lineage) for uid, run in runs.items() if causes[uid] and run.heading]
    for name, lineage in needs:
        causes |= {uid: f"{name} needs it" for uid in lineage if causes.get(uid) == ""}
    return [Entry(run, called[uid], causes[uid] and f"kept: {causes[uid]}") for uid, run in runs.items()]


def _cause_to_keep(run: StoredRun, namespace: str, names: Collection[str]) -> str:
    """Other namespaces and clusters may use the same storage, and their runs cannot be seen from here."""
    if run.heading and run.heading.namespace != namespace:
        return f"it belongs to namespace {run.heading.namespace}"
    if run.uid in names:
        return ""
    if not (run.heading and run.heading.phase in _ENDED):
        return "it may be at work elsewhere; to delete it, name its UID"
    return "" if not names or run.heading.name in names else "it is not named"
