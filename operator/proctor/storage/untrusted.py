"""Reading folders that a task wrote: regular files and folders only, never through a link.

Nothing here guards against a concurrent writer. Every process of the task is dead before `collect` looks.
"""

import os
import stat
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from proctor.errors import ProctorError
from proctor.reasons import Reason

# Far below PATH_MAX, so that whatever was saved can also be restored under another folder.
MAX_PATH_BYTES = 2048
MAX_DEPTH = 64
_MEAN_PATH_BYTES = 200  # callers keep every entry in memory
_MAX_STORED_NAME_BYTES = 512  # half of an S3 key


@dataclass(frozen=True)
class Limits:
    bytes: int
    entries: int


class LimitError(ProctorError):
    def __init__(self, message: str) -> None:
        super().__init__(Reason.LIMIT_EXCEEDED, message)


@dataclass(frozen=True)
class Entry:
    path: Path
    name: str  # from the root of the walk
    mode: int
    size: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)


def walk(root: Path, max_entries: int) -> Iterator[Entry]:
    """Everything below `root`, shallow entries first. Links and pipes are listed and never entered.

    A folder that breaks a limit is skipped, and its LimitError comes last, so that it hides no other folder.
    """
    folders, room, breach = deque([(root, "")]), _Room(max_entries), None
    while folders:
        folder, prefix = folders.popleft()
        try:
            names = room.admit(folder, prefix)
        except LimitError as error:
            breach = breach or error
            continue
        for name in names:
            status = (folder / name).lstat()
            entry = Entry(folder / name, prefix + name, status.st_mode, status.st_size)
            yield entry
            if entry.is_folder:
                folders.append((entry.path, entry.name + "/"))
    if breach:
        raise breach


class _Room:
    def __init__(self, max_entries: int) -> None:
        self._max_entries = max_entries
        self._max_path_bytes = max(max_entries * _MEAN_PATH_BYTES, MAX_DEPTH * MAX_PATH_BYTES)
        self._entries = self._path_bytes = 0

    def admit(self, folder: Path, prefix: str) -> list[str]:
        """The names in a folder, if all of them fit."""
        with os.scandir(folder) as listing:
            names = [item.name for item in islice(listing, self._max_entries - self._entries + 1)]
        lengths = [len(os.fsencode(prefix + name)) for name in names]
        if self._entries + len(names) > self._max_entries:
            raise LimitError(f"there are more than {self._max_entries:,} files and folders")
        if names and (prefix.count("/") >= MAX_DEPTH or max(lengths) > MAX_PATH_BYTES):
            raise LimitError(f"a path is over {MAX_DEPTH} folders deep or {MAX_PATH_BYTES} bytes long")
        if self._path_bytes + sum(lengths) > self._max_path_bytes:
            raise LimitError(f"all paths together are over {self._max_path_bytes:,} bytes long")
        self._entries += len(names)
        self._path_bytes += sum(lengths)
        return sorted(names)


def read_file(root: Path, name: str, max_bytes: int) -> bytes | None:
    """The regular file `name` below `root`; None if there is none, or if the way to it has a link."""
    path = root
    for part in Path(name).parts:
        path /= part
        if part in ("/", "//", "..") or os.path.islink(path):  # noqa: PTH114 (Path's own raises on a long name)
            return None
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    if path.stat().st_size > max_bytes:
        raise LimitError(f"{name} is larger than {max_bytes:,} bytes")
    return path.read_bytes()


def copy_what_fits(source: Path, target: Path, limits: Limits, max_file_bytes: int) -> list[str]:
    """Copies the regular files below `source`, and returns a line for each thing cut or left out."""
    target.mkdir(parents=True, exist_ok=True)
    losses, files = [], []
    try:
        for entry in walk(source, limits.entries):
            if not (entry.is_file or entry.is_folder):
                losses.append(f"{entry.name!a}: not a regular file")
            elif not _is_storable(entry.name):
                losses.append(f"{entry.name!a}: not a name that every storage takes")
            elif entry.is_folder:
                (target / entry.name).mkdir()
            else:
                files.append(entry)
    except LimitError as error:
        losses.append(f"the rest: {error}")
    room = limits.bytes
    for file in sorted(files, key=lambda file: file.size):  # so that large logs leave room for a verdict
        size = min(file.size, max_file_bytes, room)
        _copy_start(file.path, target / file.name, size)
        room -= size
        if size < file.size:
            losses.append(f"{file.name!a}: cut from {file.size:,} to {size:,} bytes")
    return losses


def _is_storable(name: str) -> bool:
    """Whether S3 servers take the name. An agent must not be able to make the upload of its logs fail."""
    return (
        name.isprintable()
        and len(name.encode()) <= _MAX_STORED_NAME_BYTES
        and not any(mark in name for mark in ("\\", "?versionId="))
        and not any(part.strip() in ("", ".", "..") for part in name.split("/"))
    )


def _copy_start(source: Path, target: Path, size: int) -> None:
    with source.open("rb") as reader, target.open("wb") as writer:
        while size and (chunk := reader.read(min(size, 1 << 20))):
            size -= writer.write(chunk)
