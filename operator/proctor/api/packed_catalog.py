"""A catalog on its way from the index Job's log to ConfigMaps."""

import base64
import gzip
import hashlib
import zlib
from dataclasses import dataclass

from proctor.api.catalog import Catalog

_LINE_PREFIX = "proctor-catalog "
_LINE_BYTES = 6000  # container runtimes split longer lines
MAX_PACKED_BYTES = 6 << 20  # in base64, this stays under the 10 MiB at which the kubelet rotates a log


@dataclass(frozen=True)
class PackedCatalog:
    data: bytes

    @classmethod
    def of(cls, catalog: Catalog) -> "PackedCatalog":
        return cls(gzip.compress(catalog.to_json().encode(), mtime=0))

    @classmethod
    def from_log(cls, log: str) -> "PackedCatalog":
        lines = (line.removeprefix(_LINE_PREFIX) for line in log.split("\n") if line.startswith(_LINE_PREFIX))
        try:
            return cls(b"".join(base64.b64decode(line) for line in lines))
        except ValueError:  # cut short within a line
            return cls(b"")

    def log_lines(self) -> list[str]:
        chunks = (self.data[start : start + _LINE_BYTES] for start in range(0, len(self.data), _LINE_BYTES))
        return [_LINE_PREFIX + base64.b64encode(chunk).decode() for chunk in chunks]

    @property
    def digest(self) -> str:
        # Of the text, so that it does not depend on the version of zlib.
        return "sha256:" + hashlib.sha256(gzip.decompress(self.data)).hexdigest()

    def matches(self, digest: str) -> bool:
        try:
            return self.digest == digest
        except (OSError, EOFError, zlib.error):  # it was cut short
            return False

    def unpack(self) -> Catalog:
        return Catalog.model_validate_json(gzip.decompress(self.data))
