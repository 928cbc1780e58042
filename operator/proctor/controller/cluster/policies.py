"""Keeps a run's NetworkPolicies in step with where its endpoints are."""

import math
import time

from proctor.api.base import Json
from proctor.api.catalog import Catalog
from proctor.api.controls import Network
from proctor.api.report import Stage
from proctor.controller.cluster.peers import bucket_urls, locate
from proctor.kube.client import NETWORK_POLICIES, Client
from proctor.kube.names import zone
from proctor.kube.resources import Run
from proctor.specs import effective_settings
from proctor.specs.network_policy import Peer, network_policy

_REFRESH_SECONDS = 60


class Policies:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._peers: dict[str, Peer] = {}
        self._checked_at = -math.inf

    async def ensure(self, run: Run, catalog: Catalog) -> None:
        if time.monotonic() - self._checked_at < _REFRESH_SECONDS:
            return
        owner, bucket = run.owner, run.binding.benchmark.storage.s3
        for stage in Stage:
            served = [stage]
            if stage is Stage.SOLVE and any(task.shared and task.needs_judge for task in catalog.tasks):
                served.append(Stage.VERIFY)
            upstreams = [effective_settings.upstream(run, catalog, each) for each in served]
            urls = [
                *(upstream.endpoint.base_url for upstream in upstreams if upstream),
                *(bucket_urls(bucket) if bucket else []),
            ]
            peers = [await self._locate(owner.namespace, url) for url in urls]
            await self._apply(network_policy(owner, stage, run.spec.network, peers))
            if any(task.side(stage).offline for task in catalog.tasks):
                closed = Network(mode="Restricted")
                await self._apply(network_policy(owner, zone(stage, offline=True), closed, peers))
        self._checked_at = time.monotonic()

    async def _apply(self, wanted: Json) -> None:
        namespace, name = wanted["metadata"]["namespace"], wanted["metadata"]["name"]
        if not (existing := await self._client.get(NETWORK_POLICIES, namespace, name)):
            await self._client.create(NETWORK_POLICIES, wanted)
        elif existing["spec"] != wanted["spec"]:
            await self._client.patch(NETWORK_POLICIES, namespace, name, {"spec": wanted["spec"]})

    async def _locate(self, namespace: str, url: str) -> Peer:
        peer = await locate(self._client, namespace, url)
        # A look-up that fails now must not cut running tasks off.
        if peer.addresses or peer.namespace or url not in self._peers:
            self._peers[url] = peer
        return self._peers[url]
