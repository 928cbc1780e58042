"""The time from the end of a solve Pod to its verify Job, as an onlooker's watches show them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from hack.bench.baseline import POD_ENDED
from hack.testbed.kube import Kube
from proctor.api import labels
from proctor.kube.client import JOBS, PODS, Kind


@contextmanager
def handover_delays(site: Kube) -> Iterator[list[float]]:
    """The list is filled, in seconds, when the block ends."""
    stopped = Event()
    ends = _first_sightings(site, PODS, f"labelSelector={labels.ROLE}=solve&{POD_ENDED}", stopped)
    starts = _first_sightings(site, JOBS, f"labelSelector={labels.ROLE}=verify", stopped)
    delays: list[float] = []
    yield delays
    stopped.set()
    delays += [starts[attempt] - ends[attempt] for attempt in starts.keys() & ends.keys()]


def _first_sightings(site: Kube, kind: Kind, query: str, stopped: Event) -> dict[tuple[str, str], float]:
    seen: dict[tuple[str, str], float] = {}

    def follow() -> None:
        for event in site.watch(kind, stopped, query, seconds=3600):
            own = event["object"]["metadata"]["labels"]
            seen.setdefault((own[labels.RUN], own[labels.TASK]), time.monotonic())

    Thread(target=follow, daemon=True).start()
    return seen
