"""A catalog's tasks."""

import math

from rich.text import Text

from proctor.api.base import Json
from proctor.api.catalog import Catalog
from proctor.api.run import RunSpec
from proctor.cli.output.terminal import Span, line, table
from proctor.cli.output.text import counted, duration, number

_HEADER = ["TASK", "CATEGORY", "CPU", "MEMORY", "GPU", "AGENT", "VERIFIER", "NOTE"]


def catalog_view(catalog: Catalog, rows: list[Json], run: RunSpec | None) -> list[Text]:
    summary = _cost(catalog, rows, run) if run else _sets(catalog)
    return [*table(_HEADER, map(_cells, rows), numeric=_HEADER[2:-1]), Text(), line((summary, "bold"))]


def _cells(row: Json) -> list[Span]:
    note = (f"blocked: {row['blocked']}", "red") if row["blocked"] else "needs a judge" * row["needsJudge"]
    amounts = [number(row["cpu"]), f"{row['memoryMi']}Mi", str(row["gpus"] or "-")]
    times = [duration(row["agentSeconds"]), duration(row["verifierSeconds"])]
    return [row["id"], row["category"] or "-", *amounts, *times, note]


def _sets(catalog: Catalog) -> str:
    sets = (
        f"{name} ({len(ids)}{', the default' * (name == catalog.default_set)})"
        for name, ids in catalog.sets.items()
    )
    return f"{catalog.suite} has {counted(len(catalog.tasks), 'task')}. Sets: {', '.join(sets)}."


def _cost(catalog: Catalog, rows: list[Json], run: RunSpec) -> str:
    # Rounded up, since these are promised as the most.
    cpu, gpu = (
        math.ceil(round(100 * math.fsum(r[key] for r in rows), 6)) / 100 for key in ("cpuHours", "gpuHours")
    )
    return (
        f"{len(rows)} of {counted(len(catalog.tasks), 'task')}, {counted(run.attempts, 'attempt')} each:"
        f" at most {cpu:,.2f} CPU-hours and {gpu:,.2f} GPU-hours, retries aside."
    )
