"""Made-up catalogs, for tests in which no task really runs."""

from hack.testbed.checkouts import index_checkout, write_task
from hack.testbed.suites import write_files
from proctor.api.catalog import Catalog, Task
from proctor.api.formats import Format
from proctor.benchmarks import aggregator
from proctor.benchmarks.frontier_engineering.assets import ASSETS
from proctor.benchmarks.frontier_engineering.tables import listed_tasks
from proctor.storage.store import Store


def task(task_id, seconds=60, gpus=0, cpu=1, **fields):
    defaults = {
        "image": "tasks.example/image:1",
        "resources": {"cpu": cpu, "memoryMi": 256, "storageMi": 64, "gpus": gpus},
        "solve": {"timeoutSeconds": seconds},
        "verify": {"timeoutSeconds": 60, "filesPath": "/tests"},
        "submission_path": "/app/output",
        "verifier": "sha256:" + "0" * 64,
    }
    return Task(id=task_id, **defaults | fields)


def catalog(tasks, **fields):
    """A FrontierChallenge catalog of these tasks, ids, or this many tasks named t0, t1 and so on."""
    tasks = [f"t{number}" for number in range(tasks)] if isinstance(tasks, int) else tasks
    tasks = [task(entry) if isinstance(entry, str) else entry for entry in tasks]
    ids = [entry.id for entry in tasks]
    defaults = {
        "format": "FrontierChallenge",
        "suite": "made-up",
        "metric_definition": next(
            iter(aggregator(Format(fields.get("format", "FrontierChallenge"))).POLICIES)
        ),
        "sets": {"open": ids, "full": ids},
        "default_set": "open",
        "suite_size": len(ids),
        "agents": ["command", "baseline"],
        "judge": {"model": "official-judge", "repeats": 3},
    }
    return Catalog(tasks=tasks, **defaults | fields)


def frontier_engineering_catalog(folder):
    """The 48 listed tasks as the real indexer finds them, over made-up content."""
    for listed in listed_tasks().values():
        write_task(folder / "checkout", listed.folder)
    write_files(folder / "checkout", {path: "" for assets in ASSETS.values() for path in assets.required})
    return index_checkout(folder / "checkout", Store.in_folder(folder / "store"))
