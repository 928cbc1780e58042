"""A command's output, which is copied to the container's log and cannot fill the disk."""

import contextlib
import ctypes
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from proctor.inside.accounts import Account

MASK = b"[masked]"
HEAD_BYTES = 16 << 20
TAIL_BYTES = 1 << 20
WHOLE_FILE_BYTES = 256 << 20  # tests may read their own output, so only a flood loses its middle at once
_PUNCH_HOLE = 3  # and keep the size


class Output:
    """Copies the start of what it is given as it comes, and the end when closed."""

    def __init__(self, *streams: IO[bytes], secrets: Sequence[str] = ()) -> None:
        self._streams = streams
        self._secrets = sorted((secret.encode() for secret in secrets), key=len, reverse=True)
        self._held = b""
        self._size = 0
        self._tail = bytearray()

    def write(self, chunk: bytes) -> None:
        room = max(HEAD_BYTES - self._size, 0)
        self._size += len(chunk)
        self._emit(chunk[:room])
        self._tail += chunk[room:]
        del self._tail[:-TAIL_BYTES]

    def close(self) -> None:
        if (omitted := self._size - HEAD_BYTES - len(self._tail)) > 0:
            self._emit(_gap(omitted))
        self._emit(bytes(self._tail), is_last=True)
        self._streams = ()  # a service that the command left may go on writing

    def _emit(self, data: bytes, is_last: bool = False) -> None:
        data = self._held + data
        for secret in self._secrets:
            data = data.replace(secret, MASK)
        # What may be the beginning of a secret waits for the next chunk.
        begun = (n for secret in self._secrets for n in range(len(secret)) if data.endswith(secret[:n]))
        end = len(data) - (0 if is_last else max(begun, default=0))
        data, self._held = data[:end], data[end:]
        for stream in self._streams if data else ():
            with contextlib.suppress(OSError):  # a full disk must not stop the supervisor
                stream.write(data)
                stream.flush()


class OutputFile:
    """A verifier's output. As in Harbor it is a file of its own user's, which it can open again or read."""

    def __init__(self, path: Path, account: Account, copy: Output) -> None:
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o644)
        os.fchown(self.descriptor, account.uid, account.gid)
        self._copy = copy
        self._followed = 0

    def follow(self) -> None:
        size = os.fstat(self.descriptor).st_size
        if size < self._followed:  # `> /dev/stderr` empties it
            self._followed = 0
        if self._followed < HEAD_BYTES:
            chunk = os.pread(self.descriptor, HEAD_BYTES - self._followed, self._followed)
            self._followed += len(chunk)
            self._copy.write(chunk)
        if (length := size - WHOLE_FILE_BYTES - TAIL_BYTES) > 0:
            bounds = map(ctypes.c_int64, (WHOLE_FILE_BYTES, length))
            ctypes.CDLL(None).fallocate(self.descriptor, _PUNCH_HOLE, *bounds)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.follow()
            size = os.fstat(self.descriptor).st_size
            omitted = max(size - HEAD_BYTES - TAIL_BYTES, 0)
            tail = os.pread(self.descriptor, TAIL_BYTES, self._followed + omitted)
            if omitted:
                tail = _gap(omitted) + tail
                os.ftruncate(self.descriptor, HEAD_BYTES)
                os.write(self.descriptor, tail)
            self._copy.write(tail)
            self._copy.close()
        os.close(self.descriptor)


def _gap(size: int) -> bytes:
    return f"\n[proctor: {size:,} bytes of output are left out here]\n".encode()
