"""Finds the run that an argument names: an exported folder, or else a run in the cluster."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.cli.output.data import warn
from proctor.cli.record import folder
from proctor.cli.record.record import Record
from proctor.errors import UserError

if TYPE_CHECKING:
    from proctor.cli.cluster.connection import Cluster
    from proctor.cli.record.curves import Curves


@dataclass(frozen=True)
class Finder:
    cluster: Callable[[], "Cluster"]  # connects when first called, so that folders need no cluster

    def record(self, name: str) -> Record:
        if export := exported_at(name):
            return folder.read(export)
        from proctor.cli.cluster.runs import read_record, read_run

        return read_record(self.cluster(), read_run(self.cluster(), name))

    def masked_record(self, name: str) -> Record:
        record = self.record(name)
        if exported_at(name):
            return record
        from proctor.cli.record.masking import Secrets

        return Secrets(record.run).hide_in_record(record)

    def curves(self, name: str, record: Record) -> "Curves":
        from proctor.cli.record.curves import evolved, read_curves, stored_histories

        results = evolved(record)
        if export := exported_at(name):
            return read_curves([(result, export / folder.trial_path(record, result)) for result in results])
        from proctor.cli.cluster.stored import fetch

        with tempfile.TemporaryDirectory() as scratch:
            places = [(result, Path(scratch, str(number))) for number, result in enumerate(results)]
            try:
                fetch(self.cluster(), record.run, stored_histories(places), Path(scratch))
            except UserError as error:
                warn(f"the evolution curves are left out: {error}")
            return read_curves(places)


def exported_at(name: str) -> Path | None:
    if folder.is_export(Path(name)):
        return Path(name)
    if name.startswith(".") or ("/" in name and not name.lower().startswith(("evalrun/", "evaluationrun"))):
        raise UserError(f"{name} is not a folder that `proctor export` wrote")
    return None


@contextmanager
def finder(namespace: str | None, context: str | None, kubeconfig: Path | None) -> Iterator[Finder]:
    with ExitStack() as stack:

        @cache
        def cluster() -> "Cluster":
            from proctor.cli.cluster.connection import connect

            return stack.enter_context(connect(namespace, context, kubeconfig))

        yield Finder(cluster)
