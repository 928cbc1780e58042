"""Bounds on what all requests together keep in memory."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from aiohttp import web

from proctor.gateway.refusal import RefusalError

MAX_BODY_BYTES = 64 << 20
_ALL_REQUESTS_BYTES = 128 << 20
_ALL_ANSWERS_BYTES = 48 << 20


class Requests:
    """Request bodies. One that does not fit yet is left unread until it does."""

    def __init__(self) -> None:
        self._free = _ALL_REQUESTS_BYTES
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def body_of(self, request: web.BaseRequest) -> AsyncIterator[bytearray]:
        held = MAX_BODY_BYTES if request.content_length is None else request.content_length
        _check_size(held)
        while held > self._free:
            self._freed.clear()
            await self._freed.wait()
        self._free -= held
        try:
            body = await _read(request)
            self._give_back(held - len(body))
            held = len(body)
            yield body
        finally:
            self._give_back(held)

    def _give_back(self, size: int) -> None:
        self._free += size
        self._freed.set()


async def _read(request: web.BaseRequest) -> bytearray:
    body = bytearray()
    try:
        async for chunk in request.content.iter_any():
            body += chunk
            _check_size(len(body))
    except (ConnectionError, web.RequestPayloadError) as error:
        raise RefusalError(400, "the body did not arrive whole") from error
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise RefusalError(413, f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")


class Answers:
    """Answers on their way to the agent. These cannot wait for each other, so one too many is refused."""

    def __init__(self) -> None:
        self._buffers: dict[int, bytearray] = {}

    @contextmanager
    def buffer(self) -> Iterator[bytearray]:
        buffer = bytearray()
        self._buffers[id(buffer)] = buffer
        try:
            yield buffer
        finally:
            del self._buffers[id(buffer)]

    def append(self, buffer: bytearray, chunk: bytes) -> None:
        buffer += chunk
        if sum(map(len, self._buffers.values())) > _ALL_ANSWERS_BYTES:
            raise RefusalError(502, f"the answers in flight are larger than {_ALL_ANSWERS_BYTES >> 20} MiB")
