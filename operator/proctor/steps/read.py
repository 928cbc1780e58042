"""Streams stored files to the command line, which starts this in a reader Pod.

It is no step of a Job: its plan comes on standard input, and its output is a tar stream.
"""

import os
import sys
import tarfile
from contextlib import suppress
from typing import IO

from proctor.api.plan import ReadPlan
from proctor.errors import ProctorError
from proctor.storage.store import Store


def send(store: Store, paths: list[str], output: IO[bytes]) -> None:
    """Each path is named by its place in the list, so that nothing is deeper than it was in its task."""
    with tarfile.open(fileobj=output, mode="w|", bufsize=1 << 16) as archive:
        for number, path in enumerate(paths):
            for suffix in [f"/{name}" for name in store.names_below(path)] or [""]:
                with suppress(FileNotFoundError, IsADirectoryError), store.open(path + suffix, "rb") as file:
                    member = tarfile.TarInfo(f"{number}{suffix}")
                    member.size = file.seek(0, os.SEEK_END)
                    file.seek(0)
                    archive.addfile(member, file)
    output.flush()


if __name__ == "__main__":
    plan = ReadPlan.model_validate_json(sys.stdin.readline())
    try:
        send(Store.in_pod(plan.storage), plan.paths, sys.stdout.buffer)
    except (OSError, ProctorError) as error:
        sys.exit(str(error))
    sys.stdin.read()  # a container runtime may drop the output that is still on its way when a command ends
