"""A Benchmark's sources, each made into a local folder."""

from dataclasses import dataclass
from pathlib import Path

from proctor.api.locations import Source


@dataclass(frozen=True)
class Fetched:
    folder: Path
    revision: str | None = None  # the commit, where the source has one


def fetch(source: Source, mounted: Path, scratch: Path) -> Fetched:
    """`mounted` is the root of a volume source's claim. Other sources are copied into `scratch`."""
    from proctor.sources import volume

    assert source.persistent_volume_claim
    return volume.locate(source.persistent_volume_claim, mounted)
