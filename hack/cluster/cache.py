"""File locks, and folders that are made once for each recipe."""

import fcntl
import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from hack.cluster.paths import CACHE


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock that the kernel releases even if this process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cached_folder(name: str, recipe: object, fill: Callable[[Path], None]) -> Path:
    """Return the folder that `fill` makes for this recipe. An interrupted one is made again."""
    folder = CACHE / f"{name}-{short_digest(repr(recipe))}"
    complete = folder / ".complete"
    with locked(CACHE / "locks" / folder.name):
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.touch()
    return folder
