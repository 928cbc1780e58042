"""Catalogs, kept in immutable ConfigMap shards that are owned by all who use them."""

import asyncio
import base64
from weakref import WeakValueDictionary

from proctor.api import labels
from proctor.api.base import Json
from proctor.api.catalog import Catalog
from proctor.api.packed_catalog import PackedCatalog
from proctor.kube.client import CONFIG_MAPS, Client
from proctor.kube.metadata import Owner

_SHARD_BYTES = 512 << 10  # a ConfigMap holds 1 MiB


def shards(namespace: str, packed: PackedCatalog) -> list[Json]:
    data, digest = packed.data, packed.digest
    parts = [data[start : start + _SHARD_BYTES] for start in range(0, len(data), _SHARD_BYTES)]
    return [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": _shard_name(digest, index),
                "namespace": namespace,
                "labels": {labels.MANAGED_BY: labels.MANAGER},
            },
            "immutable": True,
            "data": {"digest": digest, "shards": str(len(parts))},
            "binaryData": {"catalog.json.gz.part": base64.b64encode(part).decode()},
        }
        for index, part in enumerate(parts)
    ]


def shard_names(packed: PackedCatalog) -> list[str]:
    return [shard["metadata"]["name"] for shard in shards("", packed)]


class Catalogs:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._parsed: WeakValueDictionary[str, Catalog] = WeakValueDictionary()  # shared by runs

    async def store(self, owner: Owner, packed: PackedCatalog) -> None:
        for shard in shards(owner.namespace, packed):
            shard["metadata"]["ownerReferences"] = [owner.reference]
            await self._client.create(CONFIG_MAPS, shard)

    async def load(self, namespace: str, digest: str, keeper: Owner | None = None) -> Catalog | None:
        """None if it is missing or not whole. `keeper` becomes one of its owners, so that it stays."""
        if not (packed := await self.read(namespace, digest, keeper)):
            return None
        # Parsing a large one takes seconds, for which other runs must not wait.
        return self._parsed.get(digest) or self._parsed.setdefault(
            digest, await asyncio.to_thread(packed.unpack)
        )

    async def read(self, namespace: str, digest: str, keeper: Owner | None = None) -> PackedCatalog | None:
        """As `load`, without the cost of parsing it."""
        found: list[Json] = []
        while not found or len(found) < int(found[0]["data"]["shards"]):
            if not (shard := await self._client.get(CONFIG_MAPS, namespace, _shard_name(digest, len(found)))):
                return None
            found.append(shard)
        packed = PackedCatalog(b"".join(base64.b64decode(*shard["binaryData"].values()) for shard in found))
        if not packed.matches(digest):
            return None
        if keeper:
            for shard in found:
                await self._add_owner(shard["metadata"], keeper)
        return packed

    async def _add_owner(self, metadata: Json, owner: Owner) -> None:
        if owner.reference not in metadata.get("ownerReferences", ()):
            change = {"metadata": {"ownerReferences": [owner.reference]}}  # merged by UID
            await self._client.patch(CONFIG_MAPS, metadata["namespace"], metadata["name"], change)


def _shard_name(digest: str, index: int) -> str:
    return f"proctor-catalog-{digest.removeprefix('sha256:')[:32]}-{index}"
