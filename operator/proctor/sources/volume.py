"""A folder on a mounted claim, read where it is."""

import re
import subprocess
from pathlib import Path

from proctor.api.locations import Volume
from proctor.sources import Fetched
from proctor.sources.folders import subfolder


def locate(volume: Volume, mounted: Path) -> Fetched:
    folder = subfolder(mounted, volume.path, f"the claim {volume.claim_name}")
    return Fetched(folder, _revision(folder.resolve(), mounted.resolve()))


def _revision(folder: Path, root: Path) -> str | None:
    """The commit of the nearest Hugging Face snapshot or Git checkout that holds `folder`."""
    for above in (folder, *folder.parents):
        if above.parent.name == "snapshots" and re.fullmatch(r"[0-9a-f]{40}", above.name):
            return above.name
        if (above / ".git").exists():
            return _head(above / ".git")
        if above == root:
            break
    return None


def _head(git_folder: Path) -> str | None:
    # Naming the folder spares the check of its owner. This command runs no hook, filter or helper.
    command = ["git", f"--git-dir={git_folder}", "rev-parse", "--verify", "--quiet", "HEAD"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None
