"""Phrases that statuses and the command line share."""

import difflib
import re
from collections.abc import Iterable, Sequence


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice of which the word may be a misspelling, or the beginning."""
    folded = {fold(choice): choice for choice in choices}
    close = difflib.get_close_matches(fold(word[:100]), folded, n=1)
    begun = [name for name in folded if len(word) > 2 and name.startswith(fold(word))]
    return next((folded[name] for name in (*close, *begun)), None)


def fold(word: str) -> str:
    return re.sub(r"[-_]", "", word).casefold()
