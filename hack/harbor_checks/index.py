"""Indexes a Harbor dataset, and counts its runnable tasks and the reasons for the rest.

python -m hack.harbor_checks.index DATASET [--ignore-network-modes]
"""

import argparse
import base64
import sys
from collections import Counter
from pathlib import Path

from hack.harbor_checks import site
from proctor.api.packed_catalog import PackedCatalog


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--ignore-network-modes", action="store_true")
    arguments = parser.parse_args()
    spec = {"images": {"repository": "localhost/tasks"}, "ignoreNetworkModes": arguments.ignore_network_modes}
    with site.own_namespace() as namespace:
        site.add_benchmark(namespace, arguments.dataset, spec)
        shards = [
            item["binaryData"] for item in site.get(namespace, "configmaps")["items"] if "binaryData" in item
        ]
    data = b"".join(base64.b64decode(part) for shard in shards for part in shard.values())
    tasks = PackedCatalog(data).unpack().tasks
    for state, count in Counter(task.blocked or "runnable" for task in tasks).most_common():
        print(f"{count:5}  {state}")
    on_disk = len(list(arguments.dataset.rglob("task.toml")))
    judged = sum(task.needs_judge for task in tasks)
    print(f"{len(tasks)} tasks are indexed, of {on_disk} task.toml files; {judged} need a judge.")
    sys.exit(len(tasks) != on_disk)


if __name__ == "__main__":
    main()
