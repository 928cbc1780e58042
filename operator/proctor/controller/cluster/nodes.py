"""The cluster's nodes. They are listed only while a run needs a GPU or has a Pod that fits nowhere."""

import asyncio
import math
import time
from http import HTTPStatus

from proctor.kube.client import NODES, ApiError, Client
from proctor.kube.nodes import Node


class Nodes:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._nodes: dict[str, Node] | None = None
        self._listed_at = -math.inf
        self._lock = asyncio.Lock()

    async def read(self, max_age_seconds: float) -> dict[str, Node] | None:
        """By name. None if the operator may not list nodes."""
        async with self._lock:
            if time.monotonic() - self._listed_at > max_age_seconds:
                self._nodes, self._listed_at = await self._list(), time.monotonic()
            return self._nodes

    async def _list(self) -> dict[str, Node] | None:
        try:
            return {body["metadata"]["name"]: Node.of(body) async for body in self._client.items(NODES, None)}
        except ApiError as error:
            if error.status == HTTPStatus.FORBIDDEN:
                return None
            raise
