"""Hiding secrets that an endpoint echoes."""

import json
from urllib.parse import quote

MASK = b"[masked]"

# Servers that need no key are given words such as EMPTY, which must survive in what a model writes.
_SHORTEST_IN_ERRORS = 4
_SHORTEST_IN_ANSWERS = 12


class Mask:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._spellings: list[bytes] = []

    def add(self, secret: str) -> None:
        """Secrets are never forgotten, since a request made before a rotation may be answered after it."""
        if secret in self._secrets:
            return
        self._secrets.add(secret)
        spellings = set(self._spellings)
        for value in (secret, secret.rpartition(" ")[2]):  # a header may hold "Bearer TOKEN"
            escaped = json.dumps(value)[1:-1]
            forms = (value, escaped, escaped.replace("/", r"\/"), quote(value, safe=""))
            spellings.update(form.encode() for form in forms)
        self._spellings = sorted(spellings, key=len, reverse=True)

    def answer(self, data: bytes) -> bytes:
        return self._hide(data, _SHORTEST_IN_ANSWERS)

    def error(self, data: bytes) -> bytes:
        return self._hide(data, _SHORTEST_IN_ERRORS)

    def text(self, text: str) -> str:
        return self.error(text.encode(errors="replace")).decode()

    def _hide(self, data: bytes, shortest: int) -> bytes:
        for spelling in self._spellings:
            if len(spelling) >= shortest:
                data = data.replace(spelling, MASK)
        return data
