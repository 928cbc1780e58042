"""Noticing changes to files that a program must leave alone."""

import hashlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

Marks = dict[str, str]  # by relative path, with each folder before its contents

_MISSING = "missing"
_FREE = "free"  # may be written
_FOLDER = "folder"  # on the way to an entry
_CLOSED = "closed"  # a folder that may hold nothing but what is marked
_BYTECODE = "__pycache__"


def take(root: Path, entries: Iterable[Path], free: Iterable[Path] = ()) -> Marks:
    """Marks `entries` and all within them. They are below `root`, and nothing untrusted has run there."""
    start = len(str(root)) + 1
    marks = {str(path)[start:]: _FREE for path in free}
    pending = list(entries)
    while pending:
        path = pending.pop()
        name = str(path)[start:]
        if name in marks:
            continue
        marks[name] = _mark(path)
        if marks[name] == _FOLDER:
            marks[name] = _CLOSED
            pending += path.iterdir()
        elif path.suffix == ".py" and marks[name] != _MISSING:
            pending.append(_block_bytecode(path.parent))
    for name in list(marks):
        while (name := name.rpartition("/")[0]) and name not in marks:
            marks[name] = _FOLDER if (root / name).is_dir() else _FREE
    return dict(sorted(marks.items()))


def changed(root: Path, marks: Marks) -> list[str]:
    """What differs from its mark. This enters no link, and reads no more than was there before."""
    found: list[str] = []
    lost: tuple[str, ...] = ()
    for name, mark in marks.items():
        if mark == _FREE or name.startswith(lost):
            continue
        if not _matches(root / name, mark):
            found.append(name)
            lost += (f"{name}/",)
        elif mark == _CLOSED:
            found += _first_addition(root, name, marks)
    return found


def _block_bytecode(folder: Path) -> Path:
    """Bytecode can shadow a source. With a file where its folder would be, Python itself writes none."""
    if not os.path.lexists(folder / _BYTECODE):
        (folder / _BYTECODE).touch()
    return folder / _BYTECODE


def _first_addition(root: Path, folder: str, marks: Marks) -> list[str]:
    with os.scandir(root / folder) as listing:
        for item in listing:
            if f"{folder}/{item.name}" not in marks:
                return [f"{folder}/{item.name}"]
    return []


def _matches(path: Path, mark: str) -> bool:
    try:
        size, _, digest = mark.partition(":")
        if digest and path.lstat().st_size != int(size):
            return False
        return _mark(path) == (_FOLDER if mark == _CLOSED else mark)
    except OSError:
        return False


def _mark(path: Path) -> str:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return _MISSING
    if not stat.S_ISREG(status.st_mode):
        return _FOLDER if stat.S_ISDIR(status.st_mode) else "other"
    with path.open("rb") as file:
        return f"{status.st_size}:{hashlib.file_digest(file, 'sha256').hexdigest()}"
