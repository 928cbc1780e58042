"""A pass-through proxy in front of the real API server, on which the way there can be made to fail."""

import asyncio
import contextlib
import random
import ssl
import threading
from collections import Counter
from dataclasses import dataclass, field

from aiohttp import ClientError, ClientSession, ClientTimeout, TCPConnector, web

_PASSED_HEADERS = ("Authorization", "Content-Type", "Accept")


@dataclass
class Trap:
    """Calls `spring` at the next such write, whose answer then never arrives."""

    method: str
    resource: str
    lands: bool
    spring: object
    sprung: threading.Event = field(default_factory=threading.Event)


class Proxy:
    def __init__(self, plane, seed):
        self.refusal = None  # (status, share of requests, part of "METHOD path")
        self.trap = None
        self.stalled = False
        self.seen = Counter()
        self.accepted_token = None  # of the latest write that succeeded
        self._plane = plane
        self._random = random.Random(seed)
        self._watches = set()
        self._silenced = set()
        self._loop = asyncio.new_event_loop()

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    def cut_watches(self):
        for transport in list(self._watches):
            self._loop.call_soon_threadsafe(transport.abort)

    def silence_watches(self):
        """As a load balancer does that has forgotten them: they stay open, and carry nothing more."""
        self._silenced = set(self._watches)

    async def _open(self):
        credentials = self._plane.credentials
        trust = ssl.create_default_context(cafile=credentials.authority)
        self._session = ClientSession(connector=TCPConnector(ssl=trust, limit=0), timeout=ClientTimeout())
        identity = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        identity.load_cert_chain(credentials.certificate, credentials.key)
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=identity).start()
        self.port = self._runner.addresses[0][1]

    async def _close(self):
        await self._runner.cleanup()
        await self._session.close()

    async def _handle(self, request):
        if self.refusal and self.refusal[2] in f"{request.method} {request.path}":
            status, share, _ = self.refusal
            if self._random.random() < share:
                self.seen[status] += 1
                body = {"kind": "Status", "code": status, "message": "refused by the fault suite"}
                return web.json_response(body, status=status, headers={"Retry-After": "1"})
        transport = request.transport
        with contextlib.suppress(ClientError, OSError):
            if (answer := await self._forward(request)) is not None:
                return answer
        transport.abort()
        return web.Response()

    async def _forward(self, request):
        body, trap = await request.read(), self.trap
        if trapped := trap and request.method == trap.method and f"/{trap.resource}" in request.path:
            self.trap = None
        headers = {name: request.headers[name] for name in _PASSED_HEADERS if name in request.headers}
        url = self._plane.url + request.raw_path
        try:
            if trapped and not trap.lands:
                return None
            async with self._session.request(
                request.method, url, data=body or None, headers=headers
            ) as answer:
                if answer.ok and request.method != "GET":
                    self.accepted_token = headers["Authorization"].split()[-1]
                if answer.ok and request.query.get("watch") == "true":
                    return await self._stream(request, answer)
                content, kind = await answer.read(), answer.content_type
                return (
                    None if trapped else web.Response(body=content, status=answer.status, content_type=kind)
                )
        finally:
            if trapped:
                trap.spring()
                trap.sprung.set()

    async def _stream(self, request, answer):
        response, transport = (
            web.StreamResponse(headers={"Content-Type": "application/json"}),
            request.transport,
        )
        await response.prepare(request)
        self._watches.add(transport)
        try:
            async for chunk in answer.content.iter_any():
                while self.stalled or transport in self._silenced:
                    await asyncio.sleep(0.05)
                self.seen[410] += chunk.count(b'"code":410')
                await response.write(chunk)
        finally:
            self._watches.discard(transport)
        return response
