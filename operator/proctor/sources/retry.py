"""Trying again after faults that may pass."""

import time
from collections.abc import Callable
from typing import TypeVar

from proctor.errors import ProctorError
from proctor.reasons import Reason

PAUSES = (1, 2, 4, 8, 16, 32)

Result = TypeVar("Result")


class TransientError(ProctorError):
    def __init__(self, message: str) -> None:
        super().__init__(Reason.SOURCE_UNAVAILABLE, message)


def with_retries(attempt: Callable[[], Result]) -> Result:
    for pause in PAUSES:
        try:
            return attempt()
        except TransientError as error:
            print(f"Trying again in {pause} s: {error}", flush=True)
            time.sleep(pause)
    return attempt()
