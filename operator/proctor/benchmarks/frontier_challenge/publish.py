"""Turns plain task folders into a suite's two datasets: solve/, and reference/ with sealed verifiers."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from proctor.benchmarks.frontier_challenge.binding import SOLVE_FILES, names_orca, require, tasks_folder
from proctor.benchmarks.frontier_challenge.checksums import sha256_of, write_checksums
from proctor.benchmarks.frontier_challenge.judge import asks_for_judge
from proctor.benchmarks.frontier_challenge.registry import REGISTRY_FILE, Listing, Registry, TaskCard
from proctor.benchmarks.task_folder.config import read_config
from proctor.benchmarks.task_folder.files import invalid
from proctor.benchmarks.task_folder.images import content_hash
from proctor.benchmarks.task_folder.instruction import read_instruction
from proctor.errors import ProctorError
from proctor.reasons import Reason
from proctor.sealing.fcref import ARCHIVE_NAME
from proctor.storage.archives import trusted_entries

# Anything else in a task's folder, such as its solution, may give the answer away.
_PUBLIC = ("task.toml", "instruction.md", "instruction.zh.md", "environment")
_SECRET = ("tests", "solution")

Sealer = Callable[[Path, Path], None]  # from a task's folder to the archive


def find_tasks(suite: Path) -> list[Path]:
    """A folder that has any part of a task counts, so that a forgotten file cannot shrink the suite."""
    folders = sorted(folder for folder in tasks_folder(suite).iterdir() if not folder.name.startswith("."))
    tasks = [folder for folder in folders if any((folder / part).exists() for part in (*_PUBLIC, *_SECRET))]
    if not tasks:
        raise ProctorError(
            Reason.NO_TASKS, f"{suite} has no task: a folder with task.toml, in it or in its tasks/"
        )
    return tasks


def suite_name(suite: Path) -> str:
    return suite.resolve().name[:200]


def publish(name: str, tasks: list[Path], out: Path, seal: Sealer) -> None:
    listings = [_publish_task(task, out, seal) for task in sorted(tasks, key=lambda task: task.name)]
    registry = Registry(name=name, n_tasks=len(listings), tasks=listings)
    for dataset in (out / "solve", out / "reference"):
        _write_json(dataset / REGISTRY_FILE, registry.model_dump(exclude_none=True))
        write_checksums(dataset)


def _publish_task(task: Path, out: Path, seal: Sealer) -> Listing:
    require(task, *SOLVE_FILES)
    config = read_config(task)
    read_instruction(task)  # so that its faults show now, not when the suite is indexed
    solve, archive = out / "solve/tasks" / task.name, out / "reference/tasks" / task.name / ARCHIVE_NAME
    _copy_public_files(task, solve)
    archive.parent.mkdir(parents=True)
    try:
        seal(task, archive)
    except ProctorError as error:
        raise ProctorError(error.reason, f"task {task.name}: {error}") from error
    try:
        listing = Listing(
            id=task.name,
            difficulty=config.metadata.get("difficulty"),
            image="licensed-orca" if names_orca(task) else "open",
            judge=config.metadata.get("judge", asks_for_judge(config.verifier.env)),
            sha256=content_hash(solve),
            verifier_sha256=sha256_of(archive),
            verifier_bytes=archive.stat().st_size,
        )
        card = TaskCard(
            task_id=listing.id,
            environment=listing.image,
            domain=config.metadata.get("domain", config.metadata.get("category")),
            source_task_sha256=listing.sha256,
            verifier_commitment_sha256=listing.verifier_sha256,
        )
    except ValueError as error:
        raise invalid(task / "task.toml", error) from error
    _write_json(solve / "task.json", card.model_dump(exclude_none=True))
    return listing


def _copy_public_files(task: Path, solve: Path) -> None:
    solve.mkdir(parents=True)
    secrets = [(task / name).resolve() for name in _SECRET]
    for entry in trusted_entries(task):
        if entry.name.partition("/")[0] not in _PUBLIC:
            continue
        if any(entry.path.resolve().is_relative_to(secret) for secret in secrets):
            raise ProctorError(
                Reason.FORBIDDEN_FILE,
                f"{entry.path} is a link into tests/ or solution/, and would be published unsealed;"
                " make it a plain file if the agent may see it",
            )
        if entry.is_folder:
            (solve / entry.name).mkdir()
        else:
            shutil.copy(entry.path, solve / entry.name)


def _write_json(file: Path, document: Any) -> None:
    file.write_text(json.dumps(document, indent=2) + "\n")
