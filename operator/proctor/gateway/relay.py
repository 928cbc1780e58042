"""Passing one good answer on to the agent: counted, masked, and a stream line by line."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import aiohttp
from aiohttp import web

from proctor.gateway.call import RefusalError
from proctor.gateway.provider import Mask
from proctor.gateway.usage import Meter

_ALL_ANSWERS_BYTES = 48 << 20

_CHUNK = 1 << 16
_PASSED_HEADERS = (
    "content-type",
    "retry-after",
    "request-id",
    "x-request-id",
    "x-should-retry",
    "x-ratelimit-",
    "anthropic-ratelimit-",
)


class AnswerBuffers:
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


def passed_headers(answer: aiohttp.ClientResponse, mask: Mask) -> dict[str, str]:
    headers = answer.headers.items()
    return {name: mask.text(value) for name, value in headers if name.lower().startswith(_PASSED_HEADERS)}


class Relay:
    """Reads to the end even if the agent hangs up or stops reading, because the count comes last."""

    def __init__(
        self, request: web.BaseRequest, meter: Meter, mask: Mask, answers: AnswerBuffers, write_seconds: float
    ) -> None:
        self.response = web.StreamResponse()
        self.answered = False  # by the endpoint, which has thus spent tokens
        self.started = False  # towards the agent, so that it is too late to ask again
        self._request = request
        self._meter = meter
        self._mask = mask
        self._answers = answers
        self._write_seconds = write_seconds

    @property
    def agent_is_gone(self) -> bool:
        return not self._request.transport or self._request.transport.is_closing()

    async def copy(
        self, answer: aiohttp.ClientResponse, hide_usage: bool, on_data: Callable[[], None]
    ) -> None:
        self.response = web.StreamResponse(status=answer.status, headers=passed_headers(answer, self._mask))
        self.answered = True
        streamed = answer.content_type == "text/event-stream"
        with self._answers.buffer() as buffer:
            async for chunk in answer.content.iter_chunked(_CHUNK):
                self._answers.append(buffer, chunk)
                if streamed and b"\n" in chunk:
                    end = buffer.rindex(b"\n") + 1
                    await self._send(self._lines(bytes(buffer[:end]), hide_usage))
                    del buffer[:end]
                on_data()
            await self._send(self._lines(bytes(buffer), hide_usage) if streamed else self._whole(buffer))

    def break_off(self) -> None:
        """Drops the connection, so that the agent cannot take a part of an answer for the whole."""
        if self._request.transport:
            self._request.transport.abort()

    def _whole(self, buffer: bytearray) -> bytes:
        body = bytes(buffer)
        self._meter.read_answer(body)
        return body

    def _lines(self, lines: bytes, hide_usage: bool) -> bytes:
        kept = [line for line in lines.splitlines(True) if not (self._meter.read_line(line) and hide_usage)]
        return b"".join(kept)

    async def _send(self, data: bytes) -> None:
        self.started = True
        data = self._mask.error(data) if self._meter.failed else self._mask.answer(data)
        try:
            async with asyncio.timeout(self._write_seconds):
                await self.response.prepare(self._request)
                for start in range(0, len(data), _CHUNK):
                    await self.response.write(data[start : start + _CHUNK])
        except (ConnectionError, TimeoutError):
            self.break_off()
