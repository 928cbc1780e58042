"""Which image a task runs in."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from proctor.api.benchmark import Images
from proctor.api.common import Departure
from proctor.storage.archives import trusted_entries
from proctor.storage.store import digest_of


@dataclass(frozen=True)
class Image:
    name: str
    stand_in: bool  # it is not built from the task's Dockerfile, so it lacks the task's inputs


def choose_image(images: Images, environment: Path, kind: str, prebuilt: str | None) -> Image | None:
    if images.repository:
        return Image(f"{images.repository}:{content_tag(environment)}", stand_in=False)
    if shared := images.by_environment.get(kind, images.default):
        return Image(shared, stand_in=True)
    return Image(prebuilt, stand_in=False) if prebuilt else None


def content_tag(environment: Path) -> str:
    return content_hash(environment)[:32]


def content_hash(folder: Path) -> str:
    """The SHA-256 of file names and contents. Modes and empty folders do not survive every kind of source."""
    digest = hashlib.sha256()
    for entry in trusted_entries(folder):
        if entry.is_file:
            with entry.path.open("rb") as content:
                digest.update(os.fsencode(f"{entry.name}\0{digest_of(content)}\n"))
    return digest.hexdigest()


def stand_in_departures(images: Iterable[Image]) -> list[Departure]:
    return [
        Departure(
            type="Image",
            message=f"{name} stands in for the image of {count} of the suite's tasks:"
            " inputs are placed as their Dockerfiles copy them, and RUN lines are not run",
        )
        for name, count in Counter(image.name for image in images if image.stand_in).items()
    ]
