"""The checks of `proctor doctor`. Each yields findings, and changes nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum

from proctor.cli.cluster.connection import ForbiddenError, NotFoundError


class Verdict(StrEnum):
    """Worst first."""

    PROBLEM = "problem"
    WARNING = "warning"
    UNKNOWN = "unknown"
    OK = "ok"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    check: str
    message: str
    cure: str = ""


def guarded(check: str, findings: Callable[[], Iterator[Finding]]) -> list[Finding]:
    """A check that the user may not make is no failure, and must not stop the others."""
    found: list[Finding] = []
    try:
        found += findings()
    except (ForbiddenError, NotFoundError) as error:
        found.append(Finding(Verdict.UNKNOWN, check, f"not checked: {error.message.partition(';')[0]}"))
    return found
