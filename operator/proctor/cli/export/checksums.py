"""An export's list of checksums, as `sha256sum` writes and reads it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from proctor.errors import UserError
from proctor.storage.store import digest_of

CHECKSUMS = "SHA256SUMS"
_LINE = re.compile(rb"(\\?)([0-9a-f]{64}) [ *](.+?)\r?\n")
_ESCAPES = {b"\\": rb"\\", b"\n": rb"\n", b"\r": rb"\r"}
_ESCAPED = {escaped: plain for plain, escaped in _ESCAPES.items()}


def file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return digest_of(stream)


def names_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """Its regular files, in order. No link is followed."""
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from names_in(folder / entry.name, f"{prefix}{entry.name}/")
        elif entry.is_file(follow_symlinks=False):
            yield prefix + entry.name


def write_checksums(folder: Path) -> None:
    names = list(names_in(folder))
    with (folder / CHECKSUMS).open("wb") as listing:
        for name in names:
            escaped, count = re.subn(rb"[\\\n\r]", lambda found: _ESCAPES[found[0]], os.fsencode(name))
            digest = file_digest(folder / name).removeprefix("sha256:").encode()
            listing.write(b"\\" * bool(count) + digest + b"  " + escaped + b"\n")


def read_checksums(folder: Path) -> dict[str, str]:
    """Digests by name."""
    listed = {}
    with (folder / CHECKSUMS).open("rb") as listing:
        for number, line in enumerate(listing, 1):
            if not (found := _LINE.fullmatch(line)):
                raise UserError(f"line {number} of {folder / CHECKSUMS} is not as `proctor export` wrote it")
            name = re.sub(rb"\\[\\nr]", lambda each: _ESCAPED[each[0]], found[3]) if found[1] else found[3]
            listed[os.fsdecode(name)] = f"sha256:{found[2].decode()}"
    return listed
