"""Moves files into the task's image, and out of it: its own end with the container."""

import os
import shutil
from fnmatch import fnmatchcase
from pathlib import Path

from proctor.inside.accounts import Account
from proctor.inside.launch import Artifact, Launch


def place_files(launch: Launch, account: Account) -> None:
    """Also gives them to the user who works on them."""
    if workdir := launch.command.workdir:
        _make_folder(Path(workdir), account)
        if account.owns_workdir:  # it may exist by now, as the parent of a mount
            os.chown(workdir, account.uid, account.gid)
    for placement in launch.placements:
        if placement.replaces:
            clear(Path(placement.target), keep_folder=Path(placement.source).is_dir())
        _place(Path(placement.source), Path(placement.target), account)
    for root in launch.owned:
        for folder, _, files in os.walk(root):
            for path in (folder, *(f"{folder}/{name}" for name in files)):
                os.lchown(path, account.uid, account.gid)


def clear(path: Path, keep_folder: bool = False) -> None:
    """Removes whatever is at a path, and follows no link. A folder that is kept may be a mount."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    elif keep_folder:
        for entry in path.iterdir():
            clear(entry)
    else:
        shutil.rmtree(path)


def _place(source: Path, target: Path, account: Account) -> None:
    if source.is_dir():
        _make_folder(target, account)
        for entry in source.iterdir():
            _place(entry, target / entry.name, account)
    else:
        _make_folder(target.parent, account)
        shutil.chown(shutil.copy(source, target), account.uid, account.gid)


def _make_folder(folder: Path, account: Account) -> None:
    if not folder.exists():
        _make_folder(folder.parent, account)
        folder.mkdir()
        os.chown(folder, account.uid, account.gid)


def save_artifacts(artifacts: list[Artifact]) -> list[str]:
    """Returns a line for each artifact that could not be copied. That is no failure: the tests judge it."""
    losses = []
    for artifact in artifacts:
        try:
            _copy(artifact)
        except (OSError, RecursionError) as error:
            losses.append(f"artifact {artifact.source} was not saved whole: {str(error)[:300]}")
    return losses


def _copy(artifact: Artifact) -> None:
    source, target = Path(artifact.source), Path(artifact.target)

    def left_out(folder: str, names: list[str]) -> list[str]:
        paths = (Path(folder, name) for name in names)
        return [path.name for path in paths if not _is_plain(path) or _excluded(path, artifact)]

    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=left_out, dirs_exist_ok=True)
    elif source.is_file():
        shutil.copy(source, target)
    else:
        raise FileNotFoundError("there is no such file or folder")


def _is_plain(path: Path) -> bool:
    return path.is_file() or (path.is_dir() and not path.is_symlink())


def _excluded(path: Path, artifact: Artifact) -> bool:
    """As with tar, a pattern may match from any folder on."""
    name = f"./{path.relative_to(artifact.source)}"
    return any(fnmatchcase(name, rule) or fnmatchcase(name, f"*/{rule}") for rule in artifact.exclude)
