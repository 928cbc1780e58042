"""Indexing a task's tests."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from proctor.benchmarks.interface import Sources
from proctor.benchmarks.task_folder import sealed
from proctor.benchmarks.task_folder.environment import disk_of
from proctor.benchmarks.task_folder.harborignore import is_ignored, uploaded_entries
from proctor.errors import ProctorError
from proctor.reasons import Reason
from proctor.sealing import fcref
from proctor.storage.layout import Area
from proctor.storage.store import Store
from proctor.storage.untrusted import Entry


@dataclass(frozen=True)
class Tests:
    digest: str | None = None  # of the blob; there is none if the image has the tests
    size: int = 0
    sealed: bool = False


def index_sealed(archive: Path, may_lack_image: bool, sources: Sources, store: Store) -> Tests:
    size = sealed.prove(archive, sources.password, fcref.TESTS)
    if may_lack_image:
        with archive.open("rb") as stream, tempfile.TemporaryDirectory() as scratch:
            fcref.unseal(stream, Path(scratch), sources.password or fcref.PUBLISHED_PASSWORD)
            if Path(scratch, "tests/Dockerfile").exists():
                cure = "build it, and set verifier.environment.docker_image"
                raise ProctorError(Reason.TASK_BLOCKED, f"its verifier's Dockerfile is sealed; {cure}")
    return Tests(store.put_file(Area.VERIFIERS, archive), size, sealed=True)


def index_plain(task: Path, folders: list[Path], store: Store) -> Tests:
    """Each folder's files go on top of those of the one before."""
    scripts = [folder / "test.sh" for folder in reversed(folders)]
    if not (script := next((each for each in scripts if each.is_file()), None)):
        raise ProctorError(Reason.MISSING_FILE, f"{scripts[0]} is missing, and so is {fcref.TESTS.archive}")
    if is_ignored(task, script):
        raise ProctorError(Reason.MISSING_FILE, f"{script} is left out by a .harborignore; take it out there")
    with script.open("rb") as content:
        fcref.check_first_line(content.readline(256))
    merged: dict[str, Entry] = {}
    for folder in filter(Path.is_dir, folders):
        for entry in uploaded_entries(task, folder):
            if not entry.is_folder and merged.get(entry.name, entry).is_folder:
                merged = {
                    name: each for name, each in merged.items() if not name.startswith(f"{entry.name}/")
                }
            merged[entry.name] = entry
    entries = list(merged.values())
    return Tests(store.put_tree(Area.VERIFIERS, entries), disk_of(entries))
