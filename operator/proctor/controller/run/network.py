"""Keeps a run's NetworkPolicies in step with where its endpoints are."""

import asyncio
import math
import socket
import time
from http import HTTPStatus
from urllib.parse import urlsplit

from proctor.api.base import Json
from proctor.api.catalog import Catalog
from proctor.api.controls import Network
from proctor.api.locations import S3
from proctor.api.report import Stage
from proctor.kube.client import NETWORK_POLICIES, SERVICES, ApiError, Client
from proctor.kube.names import zone
from proctor.kube.resources import Run
from proctor.specs import effective_settings
from proctor.specs.network_policy import Peer, network_policy
from proctor.specs.plan import upstreams_of

_REFRESH_SECONDS = 60
_POD_IDENTITY_AGENT = "http://169.254.170.23"  # it answers only to the token that `task` never gets
_LOOKUP_SECONDS = 3


class NetworkPolicies:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._peers: dict[str, Peer] = {}
        self._checked_at = -math.inf

    async def ensure(self, run: Run, catalog: Catalog) -> None:
        if time.monotonic() - self._checked_at < _REFRESH_SECONDS:
            return
        owner, bucket = run.owner, run.binding.benchmark.storage.s3
        one_of_each = {(task.isolation, task.needs_judge): task for task in catalog.tasks}.values()
        for stage in Stage:
            upstreams = [effective_settings.upstream(run, catalog, stage)]  # a probe Job's
            upstreams += [each for task in one_of_each for each in upstreams_of(run, catalog, task, stage)]
            urls = [
                *dict.fromkeys(upstream.endpoint.base_url for upstream in upstreams if upstream),
                *(_bucket_urls(bucket) if bucket else []),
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
        peer = await _find_peer(self._client, namespace, url)
        # A look-up that fails now must not cut running tasks off.
        if peer.addresses or peer.namespace or url not in self._peers:
            self._peers[url] = peer
        return self._peers[url]


def _bucket_urls(s3: S3) -> list[str]:
    region = s3.region or "us-east-1"
    urls = [s3.endpoint or f"https://{s3.bucket}.s3.{region}.amazonaws.com"]
    if s3.service_account_name:
        urls += [f"https://sts.{region}.amazonaws.com", _POD_IDENTITY_AGENT]
    return urls


async def _find_peer(client: Client, namespace: str, url: str) -> Peer:
    """Turns a URL into what a NetworkPolicy can name."""
    parts = urlsplit(url)
    host, port = (parts.hostname or "").rstrip("."), parts.port or (443 if parts.scheme == "https" else 80)
    name, *rest = host.split(".")
    if ":" not in host and (len(rest) < 2 or rest[1] == "svc"):
        home = rest[0] if rest else namespace
        try:
            service = await client.get(SERVICES, home, name)
        except ApiError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            service = None
        if service and (external := service["spec"].get("externalName")):
            host = external
        elif service:
            return _behind(service, port)
        elif len(rest) != 1:  # certainly a Service, but one that we cannot read or that is yet to come
            return Peer(port=None, namespace=home)
    return Peer(port, addresses=await _resolve(host))


def _behind(service: Json, port: int) -> Peer:
    """A policy sees the connection after the Service has been replaced by one of its Pods."""
    spec = service["spec"]
    targets = {entry["port"]: entry.get("targetPort") for entry in spec.get("ports", ())}
    headless = spec.get("clusterIP") == "None"
    return Peer(
        port=port if headless else targets.get(port) or port,
        namespace=service["metadata"]["namespace"],
        selector=spec.get("selector", {}),
    )


async def _resolve(host: str) -> list[str]:
    try:
        async with asyncio.timeout(_LOOKUP_SECONDS):
            found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []  # the gateway says so if it cannot find the host either
    return sorted({str(address[0]) for *_, address in found})
