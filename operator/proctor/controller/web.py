"""The operator's HTTP endpoints."""

import asyncio

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from proctor.controller.dispatcher import Dispatcher
from proctor.controller.metrics.exporter import Exporter


def application(dispatcher: Dispatcher, exporter: Exporter, started: asyncio.Event) -> web.Application:
    async def alive(_: web.Request) -> web.Response:
        # Alive means making progress. A lost watch needs no check: it starts again, or the process exits.
        stalled = [service.owner.name for service in dispatcher.services.values() if service.stalled]
        return web.Response(status=503, text=f"stalled: {stalled}") if stalled else web.Response(text="ok")

    async def ready(_: web.Request) -> web.Response:
        return web.Response(text="ok") if started.is_set() else web.Response(status=503, text="starting")

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=await exporter.scrape(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", metrics)])
    return app
