"""Phrases that statuses and the command line share."""

from collections.abc import Sequence


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
