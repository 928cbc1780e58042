"""A folder per benchmark format: list the tasks, grade one, aggregate many.

Each folder has the five modules that `proctor.benchmarks.interface` describes. They are loaded one at a
time, since the operator and each step need only one.
"""

from importlib import import_module
from types import ModuleType
from typing import cast

from proctor.api.formats import Format
from proctor.benchmarks.interface import Aggregator, Exporter, Indexer, Solver, Verifier


def indexer(format: Format) -> Indexer:
    return cast(Indexer, _module(format, "index"))


def solver(format: Format) -> Solver:
    return cast(Solver, _module(format, "solve"))


def verifier(format: Format) -> Verifier:
    return cast(Verifier, _module(format, "verify"))


def aggregator(format: Format) -> Aggregator:
    return cast(Aggregator, _module(format, "aggregate"))


def exporter(format: Format) -> Exporter:
    return cast(Exporter, _module(format, "export"))


def _module(format: Format, name: str) -> ModuleType:
    return import_module(f"{__name__}.{format.name.lower()}.{name}")
