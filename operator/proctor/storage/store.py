"""A Benchmark's storage: blobs by digest, and the files of each try."""

import hashlib
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO, cast

import fsspec

from proctor.api.locations import Storage
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.storage.archives import pack, unpack
from proctor.storage.layout import Area, blob_path
from proctor.storage.untrusted import Entry


def digest_of(stream: IO[bytes]) -> str:
    return "sha256:" + hashlib.file_digest(cast(BufferedIOBase, stream), "sha256").hexdigest()


class Store:
    def __init__(self, filesystem: fsspec.AbstractFileSystem, root: str) -> None:
        self._filesystem = filesystem
        self._root = root.rstrip("/")

    @classmethod
    def in_folder(cls, folder: Path) -> "Store":
        return cls(fsspec.filesystem("file", auto_mkdir=True), str(folder))

    @classmethod
    def in_pod(cls, storage: Storage) -> "Store":
        return cls.in_folder(paths.STORAGE)

    def put_file(self, area: Area, file: Path) -> str:
        """Stores a file under its digest, unless it is there already, and returns the digest."""
        with file.open("rb") as content:
            digest = digest_of(content)
        path = f"{self._root}/{blob_path(area, digest)}"
        if not self._filesystem.exists(path):
            # Another index Job may be writing the same blob, and either may die half-way.
            partial = f"{path}.{uuid.uuid4().hex}.partial"
            with file.open("rb") as content, self._filesystem.open(partial, "wb") as blob:
                shutil.copyfileobj(content, blob, 1 << 20)
            self._filesystem.mv(partial, path)
        return digest

    def put_tree(self, area: Area, entries: Iterable[Entry]) -> str:
        with tempfile.NamedTemporaryFile() as archive:
            pack(entries, archive)
            archive.flush()
            return self.put_file(area, Path(archive.name))

    @contextmanager
    def open_checked(self, path: str, digest: str | None) -> Iterator[IO[bytes]]:
        """A seekable stream of a stored file, which is known to have this digest."""
        with self.open(path, "rb") as stream:
            if digest and digest_of(stream) != digest:
                raise ProctorError("StorageCorrupt", f"{path} in the storage no longer has digest {digest}")
            stream.seek(0)
            yield stream

    def get_tree(self, area: Area, digest: str, into: Path) -> None:
        with self.open_checked(blob_path(area, digest), digest) as stream:
            unpack(stream, into)

    def open(self, path: str, mode: str) -> IO[bytes]:
        stream: IO[bytes] = self._filesystem.open(f"{self._root}/{path}", mode)
        return stream

    def exists(self, path: str) -> bool:
        return bool(self._filesystem.exists(f"{self._root}/{path}"))

    def upload(self, folder: Path, path: str) -> None:
        # File by file, since fsspec's own `put` and `get` read names as patterns.
        for file in sorted(folder.rglob("*")):
            if file.is_file():
                self._filesystem.put_file(str(file), f"{self._root}/{path}/{file.relative_to(folder)}")

    def download(self, path: str, into: Path) -> None:
        """Copies the files below `path`, if there are any."""
        folder = f"{self._root}/{path}"
        for stored in self._filesystem.find(folder):
            file = into / Path(stored).relative_to(folder)
            file.parent.mkdir(parents=True, exist_ok=True)
            self._filesystem.get_file(stored, str(file))
