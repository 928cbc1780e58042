"""A Benchmark's storage: blobs by digest, and the files of each try."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Literal, Protocol, Self, cast

from proctor.api.locations import S3, Storage
from proctor.api.report import Report
from proctor.errors import ProctorError
from proctor.inside import paths
from proctor.reasons import Reason
from proctor.storage.archives import pack, unpack
from proctor.storage.folder import Folder
from proctor.storage.layout import REPORT_FILE, Area, blob_path
from proctor.storage.untrusted import Entry

_CHUNK = 1 << 20
_PARALLEL_COPIES = 8


def digest_of(stream: IO[bytes]) -> str:
    return "sha256:" + hashlib.file_digest(cast(BufferedIOBase, stream), "sha256").hexdigest()


def file_digest(file: Path) -> str:
    with file.open("rb") as content:
        return digest_of(content)


class Files(Protocol):
    """What a volume and a bucket both offer.

    Failures are OSError or ProctorError, and a missing file is FileNotFoundError.
    """

    def reader(self, path: str) -> AbstractContextManager[IO[bytes]]: ...

    def writer(self, path: str) -> AbstractContextManager[IO[bytes]]:
        """The file appears whole when the block ends well, and otherwise not at all."""

    def exists(self, path: str) -> bool: ...

    def names_below(self, path: str) -> list[str]: ...

    def children(self, path: str) -> list[str]: ...

    def size(self, path: str) -> int:
        """The bytes of all that is in a folder."""

    def delete(self, path: str) -> None:
        """Deletes a file, or a folder with all that is in it."""


class Store:
    def __init__(self, files: Files) -> None:
        self._files = files

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        return cls(Folder(folder))

    @classmethod
    def in_bucket(cls, s3: S3, secrets: Path = paths.SECRETS) -> Self:
        """Uses the key that `s3` names, or else the AWS identity of this process."""
        from proctor.storage.s3 import Bucket

        return cls(Bucket(s3, secrets))

    @classmethod
    def in_pod(cls, storage: Storage) -> Self:
        return cls.in_bucket(storage.s3) if storage.s3 else cls.in_folder(paths.STORAGE)

    @classmethod
    def as_user(cls, s3: S3) -> Self:
        """Uses the user's own AWS credentials, and AWS_ENDPOINT_URL for a server that only Pods can name."""
        endpoint = os.environ.get("AWS_ENDPOINT_URL") or s3.endpoint
        own = {
            "endpoint": endpoint,
            "access_key_id_from": None,
            "secret_access_key_from": None,
            "ca_from": None,
        }
        return cls.in_bucket(s3.model_copy(update=own))

    def put_file(self, area: Area, file: Path) -> str:
        """Stores a file under its digest, unless it is there already, and returns the digest."""
        digest = file_digest(file)
        if not self.exists(blob_path(area, digest)):
            self._copy_in(file, blob_path(area, digest))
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
                raise ProctorError(
                    Reason.STORAGE_CORRUPT, f"{path} in the storage no longer has digest {digest}"
                )
            stream.seek(0)
            yield stream

    def get_tree(self, area: Area, digest: str, into: Path) -> None:
        with self.open_checked(blob_path(area, digest), digest) as stream:
            unpack(stream, into, any_links=True)

    def report_in(self, folder: str) -> Report | None:
        """The report of the try with this folder, or None if it has stored none."""
        path = f"{folder}/{REPORT_FILE}"
        if not self.exists(path):
            return None
        with self.open(path, "rb") as stream:
            return Report.model_validate_json(stream.read())

    def open(self, path: str, mode: Literal["rb", "wb"]) -> AbstractContextManager[IO[bytes]]:
        return self._files.reader(path) if mode == "rb" else self._files.writer(path)

    def exists(self, path: str) -> bool:
        return self._files.exists(path)

    def names_below(self, path: str) -> list[str]:
        return self._files.names_below(path)

    def children(self, path: str) -> list[str]:
        return self._files.children(path)

    def size(self, path: str) -> int:
        return self._files.size(path)

    def delete(self, path: str) -> None:
        self._files.delete(path)

    def upload(self, folder: Path, path: str) -> None:
        names = [str(file.relative_to(folder)) for file in sorted(folder.rglob("*")) if file.is_file()]
        for_each(names, lambda name: self._copy_in(folder / name, f"{path}/{name}"))

    def download(self, path: str, into: Path, wanted: Callable[[str], bool] = bool) -> None:
        """Copies the files below `path`, if there are any."""
        names = list(filter(wanted, self._files.names_below(path)))
        for name in names:
            if name.startswith("/") or ".." in name.split("/"):
                raise ProctorError(
                    Reason.UNSAFE_NAME, f"the stored name {name!a} leads out of its folder; rename it"
                )
        for_each(names, lambda name: self._copy_out(str(Path(path, name)), Folder(into), name))

    def _copy_in(self, file: Path, path: str) -> None:
        with file.open("rb") as source, self._files.writer(path) as target:
            shutil.copyfileobj(source, target, _CHUNK)

    def _copy_out(self, path: str, folder: Folder, name: str) -> None:
        with self._files.reader(path) as source, folder.writer(name) as target:
            shutil.copyfileobj(source, target, _CHUNK)


def for_each(names: list[str], work: Callable[[str], None]) -> None:
    """Does the work for each name, several at a time."""
    if len(names) < _PARALLEL_COPIES:  # threads would take longer to import than they save
        for name in names:
            work(name)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_PARALLEL_COPIES) as pool:
        list(pool.map(work, names))
