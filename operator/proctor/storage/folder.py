"""Storage on a volume."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from proctor.inside.files import clear

_DRAFT = ".proctor-draft-"


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def reader(self, path: str) -> IO[bytes]:
        return (self._root / path).open("rb")

    @contextmanager
    def writer(self, path: str) -> Iterator[IO[bytes]]:
        file = self._root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        # Another index Job may be writing the same blob, and either may die half-way.
        draft = file.with_name(_DRAFT + os.urandom(8).hex())
        try:
            with draft.open("wb") as stream:
                yield stream
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)

    def exists(self, path: str) -> bool:
        return (self._root / path).exists()

    def names_below(self, path: str) -> list[str]:
        folder = self._root / path
        files = (file for file in folder.rglob("*") if file.is_file() and not file.name.startswith(_DRAFT))
        return sorted(str(file.relative_to(folder)) for file in files)

    def children(self, path: str) -> list[str]:
        return sorted(child.name for child in (self._root / path).glob("*"))

    def size(self, path: str) -> int:
        return sum(file.lstat().st_size for file in (self._root / path).rglob("*") if not file.is_dir())

    def delete(self, path: str) -> None:
        clear(self._root / path)
