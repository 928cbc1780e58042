"""The two answers of the API server that are not JSON: a Pod's log, and a command run in a Pod."""

from collections.abc import AsyncGenerator
from http import HTTPStatus
from typing import Any

import aiohttp

from proctor.errors import UserError
from proctor.kube.client import ApiError, Client

_STDIN, _STDOUT = b"\0", b"\1"
_SILENCE_SECONDS = 300


class StreamingClient(Client):
    async def chunks(self, path: str) -> AsyncGenerator[bytes]:
        async with await self._session() as session, session.get(**self._route(path)) as response:
            if response.status != HTTPStatus.OK:
                raise ApiError(response.status, await response.read())
            async for chunk in response.content.iter_any():
                yield chunk

    async def execute(self, path: str, stdin: bytes) -> AsyncGenerator[bytes]:
        """The output of a command that does not end by itself, so that no cut can pass for its end."""
        complaints = b""
        async with (
            await self._session() as session,
            session.ws_connect(**self._route(path), protocols=["v4.channel.k8s.io"]) as socket,
        ):
            for start in range(0, len(stdin), 1 << 15):
                await socket.send_bytes(_STDIN + stdin[start : start + (1 << 15)])
            while (message := await socket.receive(_SILENCE_SECONDS)).type is aiohttp.WSMsgType.BINARY:
                if message.data[:1] != _STDOUT:
                    complaints = (complaints + message.data[1:])[:2000]
                elif message.data[1:]:
                    yield message.data[1:]
        cause = complaints.decode(errors="replace").partition("\n")[0] or "the connection was lost"
        raise UserError(f"the stored files could not be read: {cause}")

    async def _session(self) -> aiohttp.ClientSession:
        bearer = (await self._configuration.auth_settings()).get("BearerToken")
        return aiohttp.ClientSession(
            headers={"Authorization": bearer["value"] or ""} if bearer else {},
            timeout=aiohttp.ClientTimeout(connect=30),
            trust_env=True,
        )

    def _route(self, path: str) -> dict[str, Any]:
        return {
            "url": self._configuration.host + path,
            "ssl": self._transport.rest_client.ssl_context,
            "server_hostname": self._configuration.tls_server_name,
            "proxy": self._configuration.proxy,
        }
