"""kopf's part: it watches Benchmarks and runs, and hands every event to the dispatcher. It writes nothing."""

from typing import Any, cast

import kopf
from kubernetes.aio.client import Configuration

from proctor.api.base import Json
from proctor.controller.dispatcher import Dispatcher
from proctor.kube.client import BENCHMARKS, PAGE_SIZE, RUNS, Kind
from proctor.kube.credentials import connection_info
from proctor.kube.watch import Receiver


def kopf_registry(dispatcher: Dispatcher, configuration: Configuration) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.ConnectionInfo:
        return await connection_info(configuration)

    def watch(kind: Kind, receive: Receiver) -> None:
        @kopf.on.event(kind.api_version, kind.plural, id=kind.plural, registry=registry)
        async def forward(event: kopf.RawEvent, **_: Any) -> None:
            receive(cast(Json, event["object"]), event["type"] == "DELETED")

    watch(BENCHMARKS, dispatcher.benchmark_changed)
    watch(RUNS, dispatcher.run_changed)
    return registry


def kopf_settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False  # services post their own Events, on transitions only
    settings.scanning.disabled = True  # our role may not watch CRDs or namespaces
    # Load balancers drop idle connections without a word, so every wait is bounded.
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    settings.networking.connect_timeout = 10
    settings.networking.request_timeout = 60
    settings.watching.chunk_size = PAGE_SIZE
    return settings
