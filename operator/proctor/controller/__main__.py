"""Starts the operator: `python -m proctor.controller`."""

import asyncio
import gc
import logging
import os

import kopf
from aiohttp import web

from proctor.controller.context import Context
from proctor.controller.dispatcher import Dispatcher
from proctor.controller.handlers import kopf_registry, kopf_settings
from proctor.controller.instruments import API_REQUESTS
from proctor.controller.metrics.exporter import Exporter
from proctor.controller.web import application
from proctor.kube.client import JOBS, PODS, Client
from proctor.kube.credentials import load_configuration
from proctor.kube.watch import follow
from proctor.specs.operator_settings import SETTINGS_VARIABLE, OperatorSettings


async def main(settings: OperatorSettings) -> None:
    configuration, started = await load_configuration(), asyncio.Event()
    async with (
        Client(configuration, lambda *answer: API_REQUESTS.labels(*answer).inc()) as client,
        asyncio.TaskGroup() as tasks,
    ):
        dispatcher = Dispatcher(Context.of(settings, client))
        exporter = Exporter(dispatcher, client, settings.max_task_series)
        server = web.AppRunner(application(dispatcher, exporter, started), access_log=None)
        await server.setup()
        await web.TCPSite(server, port=settings.port).start()
        watches = [
            tasks.create_task(follow(client, JOBS, settings.namespace, dispatcher.job_changed)),
            tasks.create_task(follow(client, PODS, settings.namespace, dispatcher.pod_changed)),
        ]
        await kopf.operator(
            registry=kopf_registry(dispatcher, configuration),
            settings=kopf_settings(),
            standalone=True,  # one replica; should two overlap, deterministic names keep them harmless
            clusterwide=not settings.namespace,
            namespaces=[settings.namespace] if settings.namespace else [],
            ready_flag=started,
        )
        for watch in watches:
            watch.cancel()


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("kopf").setLevel(logging.WARNING)  # it logs every event that it hands over
    gc.set_threshold(50_000)  # one event is a thousand objects, and the default would sweep after each
    asyncio.run(main(OperatorSettings.model_validate_json(os.environ[SETTINGS_VARIABLE])))
