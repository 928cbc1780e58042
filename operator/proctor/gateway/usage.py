"""Counting tokens: those of one answer, in any of the three protocols, and the ledger of them all."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from proctor.api.ledger import Ledger, Outage
from proctor.api.report import Usage
from proctor.inside import paths

_BYTES_PER_TOKEN = 4
_LARGEST_GUESS = 200_000  # images make a body far larger than its tokens
_LARGEST_COUNT = 1 << 32  # more is nonsense, and a sum past 64 bits could never be recorded

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_UPDATES = 1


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


class LedgerFile:
    """The ledger, kept on disk at every moment so that a restart forgets nothing."""

    def __init__(self, folder: Path, token_budget: int | None) -> None:
        self._file = folder / paths.LEDGER
        self._stop = folder / paths.STOP
        self._token_budget = token_budget
        earlier = Ledger.model_validate_json(self._file.read_bytes()) if self._file.exists() else Ledger()
        self.outage = earlier.outage
        self._settled = earlier.usage
        self._open: set[Meter] = set()
        self._saved_at = 0.0

    @property
    def budget_spent(self) -> bool:
        return self._token_budget is not None and self._settled.tokens >= self._token_budget

    @contextmanager
    def charging(self, meter: Meter) -> Iterator[None]:
        """The request is on disk before it is sent, so crashing the gateway does not wipe it out."""
        self._open.add(meter)
        self.save()
        try:
            yield
        finally:
            self._open.remove(meter)
            self._settled += meter.usage
            self.save()

    def record_outage(self, outage: Outage) -> None:
        # With its budget spent the agent has had its whole turn, and must not be given another.
        if not self.outage and not self.budget_spent:
            log.error("Outage (%s): %s", outage.cause, outage.message)
            self.outage = outage
            self.save()

    def save_progress(self) -> None:
        if time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_UPDATES:
            self.save()

    def save(self) -> None:
        usage = sum((meter.usage for meter in self._open), self._settled)
        draft = self._file.with_suffix(".draft")
        draft.write_text(Ledger(usage=usage, budget_spent=self.budget_spent, outage=self.outage).to_json())
        draft.chmod(0o644)
        draft.replace(self._file)
        self._saved_at = time.monotonic()
        if self.budget_spent or self.outage:
            self._stop.touch()
