"""The operator's HTTP endpoints."""

import asyncio

from aiohttp import web

from proctor.controller.dispatcher import Dispatcher


def application(dispatcher: Dispatcher, started: asyncio.Event) -> web.Application:
    async def alive(_: web.Request) -> web.Response:
        # Alive means making progress. A lost watch needs no check here: kopf exits on that.
        stalled = [service.owner.name for service in dispatcher.services.values() if service.stalled]
        return web.Response(status=503, text=f"stalled: {stalled}") if stalled else web.Response(text="ok")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(text="ok") if started.is_set() else web.Response(status=503, text="starting")

    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready)])
    return app
