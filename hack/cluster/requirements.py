"""Refuses machines on which the node cannot run, and says what to do there."""

import os
import shutil
import sys
from pathlib import Path

from hack.cluster.paths import CACHE, ROOT
from hack.cluster.shell import ClusterError

_NODE_FOLDERS = [Path("/run"), Path("/var/lib"), Path("/var/log")]
"""The node mounts its own folders over these."""


def refusal(reason: str) -> ClusterError:
    return ClusterError(
        f"The local cluster cannot run here: {reason}.\n"
        'To use kind in its place, see "On kind" in docs/local-cluster.md.'
    )


def check_linux() -> None:
    if sys.platform != "linux":
        raise refusal("it needs Linux")


def check() -> None:
    check_linux()
    if os.geteuid() != 0:
        raise refusal("it needs root")
    if not shutil.which("apt-get"):
        raise refusal("it needs apt, as on Debian or Ubuntu")
    if not Path("/proc/sys/net/bridge").exists():
        raise refusal("Services need a kernel module that is not loaded; run `modprobe br_netfilter`")
    for path in (ROOT, CACHE):
        if any(path.is_relative_to(folder) for folder in _NODE_FOLDERS):
            raise refusal(f"{path} is in a folder that the node hides; move it out of /run and /var")
