"""Starts the operator: `python -m proctor.controller`."""

import asyncio
import gc
import logging
import os

import kopf

from proctor.controller.handlers import Operator, registry
from proctor.specs.operator_settings import SETTINGS_VARIABLE, OperatorSettings


async def main(settings: OperatorSettings) -> None:
    operator = Operator(settings)
    await kopf.operator(
        registry=registry,
        memo=operator,
        stop_flag=operator.failed,
        standalone=True,  # one replica; should two overlap, deterministic names keep them harmless
        clusterwide=not settings.namespace,
        namespaces=[settings.namespace] if settings.namespace else [],
    )


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("kopf").setLevel(logging.WARNING)  # it logs every event that it hands over
    gc.set_threshold(50_000)  # one event is a thousand objects, and the default would sweep after each
    asyncio.run(main(OperatorSettings.model_validate_json(os.environ[SETTINGS_VARIABLE])))
