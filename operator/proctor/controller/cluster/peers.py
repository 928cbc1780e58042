"""Turns the URLs that a manifest names into what a NetworkPolicy can name."""

import asyncio
import socket
from http import HTTPStatus
from urllib.parse import urlsplit

from proctor.api.base import Json
from proctor.api.locations import S3
from proctor.kube.client import SERVICES, ApiError, Client
from proctor.specs.network_policy import Peer

_POD_IDENTITY_AGENT = "http://169.254.170.23"  # it answers only to the token that `task` never gets
_LOOKUP_SECONDS = 3


def bucket_urls(s3: S3) -> list[str]:
    region = s3.region or "us-east-1"
    urls = [s3.endpoint or f"https://{s3.bucket}.s3.{region}.amazonaws.com"]
    if s3.service_account_name:
        urls += [f"https://sts.{region}.amazonaws.com", _POD_IDENTITY_AGENT]
    return urls


async def locate(client: Client, namespace: str, url: str) -> Peer:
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
