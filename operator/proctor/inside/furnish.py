"""Puts the task's files into its image, and gives them to the user who works on them."""

import os
import shutil
from pathlib import Path

from proctor.inside.accounts import Account
from proctor.inside.launch import Launch


def furnish(launch: Launch, account: Account) -> None:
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
