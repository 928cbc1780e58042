"""The tokens of one answer, in any of the three protocols."""

from typing import Any

import msgspec

from proctor.api.report import Usage

_BYTES_PER_TOKEN = 4
_LARGEST_GUESS = 200_000  # images make a body far larger than its tokens
_LARGEST_COUNT = 1 << 32  # more is nonsense, and a sum past 64 bits could never be recorded


class _Envelope(msgspec.Struct):
    usage: dict[str, Any] | None = None


class _Document(_Envelope):
    """What matters of a whole answer or of one event. The rest is skipped unparsed."""

    type: str | None = None
    error: Any = None
    choices: list[msgspec.Raw] | None = None
    message: _Envelope | str | None = None
    response: _Envelope | str | None = None


_decode = msgspec.json.Decoder(_Document).decode


class Meter:
    """Goes by a guess from sizes until the endpoint gives its own count, so that no answer is free."""

    def __init__(self, request_bytes: int, spends_tokens: bool) -> None:
        self.failed = False
        self.spends_tokens = spends_tokens
        self._guessed_input = min(request_bytes // _BYTES_PER_TOKEN, _LARGEST_GUESS)
        self._guessed_output = 0
        self._counts: dict[str, int] = {}
        self._output_is_counted = False

    def read_answer(self, body: bytes) -> None:
        self._guessed_output += len(body) // _BYTES_PER_TOKEN
        self._read(body)

    def read_line(self, line: bytes) -> bool:
        """Takes one line of an event stream, and says whether it is a chat chunk with nothing but usage."""
        if not line.startswith(b"data:"):
            return False
        self._guessed_output += 1
        event = self._read(memoryview(line)[len(b"data:") :])
        return bool(event.usage) and not event.choices and not event.error

    @property
    def usage(self) -> Usage:
        if not self.spends_tokens:
            return Usage(requests=1, errors=int(self.failed))
        # Anthropic counts cached tokens beside the input, and OpenAI within it.
        sent = self._sum("prompt_tokens") or self._sum(
            "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
        )
        # Some servers leave reasoning out of the output, and show it only in the total.
        total = self._sum("total_tokens")
        received = max(self._sum("completion_tokens"), self._sum("output_tokens"), total - sent)
        return Usage(
            requests=1,
            errors=int(self.failed),
            input_tokens=sent or self._guessed_input,
            cached_tokens=max(self._sum("cached_tokens"), self._sum("cache_read_input_tokens")),
            output_tokens=received if self._output_is_counted else max(received, self._guessed_output),
        )

    def _read(self, data: bytes | memoryview) -> _Document:
        try:
            document = _decode(data)
        except (msgspec.MsgspecError, UnicodeError, RecursionError):
            return _Document()
        self.failed |= bool(document.error) or document.type in ("error", "response.failed")
        for part in (document, document.message, document.response):
            if isinstance(part, _Envelope) and part.usage:
                self._note(_with_compactions(part.usage))
                self._output_is_counted |= document.type != "message_start" and any(self._counts.values())
        return document

    def _note(self, counts: dict[str, Any]) -> None:
        for name, value in counts.items():
            if name in ("prompt_tokens_details", "input_tokens_details") and isinstance(value, dict):
                self._note({"cached_tokens": value.get("cached_tokens")})
            elif isinstance(value, int) and value <= _LARGEST_COUNT:  # a stream's counts are running totals
                self._counts[name] = max(value, self._counts.get(name, 0))

    def _sum(self, *names: str) -> int:
        return sum(self._counts.get(name, 0) for name in names)


def _with_compactions(counts: dict[str, Any]) -> dict[str, Any]:
    """Anthropic bills for summarizing a long context, and leaves that out of its totals."""
    totals, steps = dict(counts), counts.get("iterations")
    for step in steps if isinstance(steps, list) else ():
        if isinstance(step, dict) and step.get("type") == "compaction":
            for name, value in step.items():
                if isinstance(value, int) and isinstance(totals.get(name), int):
                    totals[name] += value
    return totals
