"""The ledger, kept on disk at every moment so that a restart forgets nothing."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from proctor.api.ledger import Ledger, Outage
from proctor.gateway.meter import Meter
from proctor.inside import paths

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_UPDATES = 1


class Account:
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
