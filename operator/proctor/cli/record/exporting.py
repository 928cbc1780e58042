"""Writes a run as a folder that needs no cluster."""

from collections.abc import Callable, Mapping
from pathlib import Path

from proctor import benchmarks
from proctor.benchmarks.interface import Examined
from proctor.cli.record import folder as layout
from proctor.cli.record import trials
from proctor.cli.record.masking import Secrets
from proctor.cli.record.record import Record
from proctor.errors import UserError
from proctor.storage.atomic import adding_to

Fetch = Callable[[Mapping[str, Path], Path], None]  # stored paths with their places, and a scratch folder


def write_export(record: Record, home: Path, fetch: Fetch, diagnostics: bool) -> list[str]:
    """Writes all of the folder or nothing. Returns a line for each submission that is left out."""
    if home.exists() and (not home.is_dir() or any(home.iterdir())):
        raise UserError(f"{home} is not an empty folder; name a new one")
    exporter, secrets = benchmarks.exporter(record.catalog.format), Secrets(record.run)
    record, home = secrets.hide_in_record(record), home.resolve()
    with adding_to(home, force=False) as folder:
        losses = _copy_files(record, folder, fetch, diagnostics)
        secrets.hide_in_files(folder)
        for result in record.results:
            rewards = exporter.write_verdict(result, folder / layout.trial_path(record, result))
            trials.describe(record, result, rewards, folder, home)
        run = record.run
        examined = Examined(run.owner.uid, run.spec, run.status, record.catalog, record.attempts)
        exporter.write_summary(examined, folder, home)
        layout.write(record, folder, {"verifierDiagnostics": diagnostics, "leftOut": losses})
    return losses


def _copy_files(record: Record, folder: Path, fetch: Fetch, diagnostics: bool) -> list[str]:
    places = [(result, folder / layout.trial_path(record, result)) for result in record.results]
    wanted: dict[str, Path] = {}
    for result, trial in places:
        wanted |= trials.stored_files(record, result, trial, diagnostics)
    fetch(wanted, folder)
    losses = []
    for result, trial in places:
        for part in ("agent", "verifier", "artifacts"):
            if not (trial / part).is_dir():
                (trial / part).unlink(missing_ok=True)  # a task may have put a file in its folder's place
                (trial / part).mkdir(parents=True)
        if loss := trials.unpack_submission(result, trial, record.tasks[result.task].submission_path):
            losses.append(loss)
    return losses
