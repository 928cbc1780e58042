"""A command's output, copied to the Pod's log and to a file without ever filling the disk."""

import contextlib
from typing import IO

HEAD_BYTES = 16 << 20
TAIL_BYTES = 1 << 20


class Transcript:
    """Passes the start of the output on as it comes, and the end when it is closed."""

    def __init__(self, *streams: IO[bytes]) -> None:
        self._streams = streams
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
            self._emit(f"\n[proctor: {omitted:,} bytes of output are left out here]\n".encode())
        self._emit(bytes(self._tail))

    def _emit(self, data: bytes) -> None:
        for stream in self._streams if data else ():
            with contextlib.suppress(OSError):  # a full disk must not stop the supervisor
                stream.write(data)
                stream.flush()
