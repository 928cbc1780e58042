"""What a namespace demands of new Pods. Whoever may not read it goes without."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from http import HTTPStatus

from proctor.api.base import Json
from proctor.kube.client import CLAIMS, LIMIT_RANGES, ApiError, Client

_FRESH_SECONDS = 30


class NamespaceRules:
    def __init__(self, client: Client, namespace: str) -> None:
        self._client, self._namespace = client, namespace
        self._known: dict[str, tuple[float, list[Json]]] = {}
        self._lock = asyncio.Lock()

    async def limit_ranges(self) -> list[Json]:
        async def read() -> list[Json]:
            return [each async for each in self._client.items(LIMIT_RANGES, self._namespace)]

        return await self._cached("", read)

    async def claims(self, names: Iterable[str]) -> list[Json]:
        return [claim for name in names for claim in await self._claim(name)]

    async def _claim(self, name: str) -> list[Json]:
        async def read() -> list[Json]:
            return [claim] if (claim := await self._client.get(CLAIMS, self._namespace, name)) else []

        return await self._cached(name, read)

    async def _cached(self, key: str, read: Callable[[], Awaitable[list[Json]]]) -> list[Json]:
        async with self._lock:  # a whole window of Jobs asks at once
            if key not in self._known or time.monotonic() > self._known[key][0]:
                try:
                    found = await read()
                except ApiError as error:
                    if error.status != HTTPStatus.FORBIDDEN:
                        raise
                    found = []
                self._known[key] = time.monotonic() + _FRESH_SECONDS, found
            return self._known[key][1]
