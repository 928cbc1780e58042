"""Measures how long an evaluation wanted a CPU and had none, whether it was throttled or crowded out.

It reads only /proc, which is the same under every cgroup version and runtime.
"""

import os
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

TICK_SECONDS = 0.25
TOLERATED_SHARE = 1 / 20  # of the time limit
_WINDOW_SECONDS = 2.0  # so that a burst on several cores does not make up for a wait at another time


class CpuWait:
    """Of every process below this one."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._sampled_at = self._window_began = time.monotonic()
        self._wanted, self._used_before = 0.0, _look()[1]

    def sample(self) -> None:
        now, (is_runnable, used) = time.monotonic(), _look()
        self._wanted += (now - self._sampled_at) * is_runnable
        self._sampled_at = now
        if now - self._window_began >= _WINDOW_SECONDS:
            if used >= self._used_before:  # otherwise a process has taken its time with it
                self.seconds += max(self._wanted - (used - self._used_before), 0)
            self._window_began, self._wanted, self._used_before = now, 0, used


def _look() -> tuple[bool, float]:
    """Whether any wants a CPU now, and the CPU seconds so far, with those of children that have ended."""
    stats, children = {}, defaultdict(list)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it has just ended
            stats[process] = _stat(process)
            children[stats[process][1].decode()].append(process)
    below = children.pop(str(os.getpid()), [])
    is_runnable, ticks = False, 0
    for process in below:
        below += children.pop(process.name, [])
        ticks += sum(map(int, stats[process][11:15]))
        with suppress(OSError, IndexError):
            is_runnable = is_runnable or any(_stat(each)[0] == b"R" for each in process.glob("task/*"))
    return is_runnable, ticks / os.sysconf("SC_CLK_TCK")


def _stat(folder: Path) -> list[bytes]:
    """From the state on. The name before it may have any character."""
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()
