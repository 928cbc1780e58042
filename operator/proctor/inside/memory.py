"""Keeps the task's memory limit as Docker does: the largest process dies, and the others go on.

On cgroup v2 the kubelet sets memory.oom.group, and the kernel then kills the whole container. So the
container's limit lies HEADROOM_BYTES above the task's, and the supervisor acts in between.
"""

import os
import signal
from contextlib import suppress
from pathlib import Path

HEADROOM_BYTES = 256 << 20
_FASTEST_BYTES_PER_SECOND = 16 << 30  # at which several threads can fill memory
_SHORTEST_SECONDS = 0.002
# Where the limit is, and what memory.stat calls the memory that the kernel cannot take back.
_CGROUP_V2 = "memory.max", ("anon", "shmem")
_CGROUP_V1 = "memory/memory.limit_in_bytes", ("total_rss", "total_shmem")


class MemoryGuard:
    def __init__(self, cgroup: Path = Path("/sys/fs/cgroup")) -> None:
        self.killed = 0
        self._limit: int | None = None  # a sandbox such as gVisor may show no cgroup
        self._victim: int | None = None
        self._kills_all = _read(cgroup / "memory.oom.group").strip() == "1"
        for limit_file, counters in (_CGROUP_V2, _CGROUP_V1):
            if (limit := _read(cgroup / limit_file).strip()).isdecimal():
                self._limit, self._counters = int(limit) - HEADROOM_BYTES, counters
                self._statistics = (cgroup / limit_file).with_name("memory.stat")

    def check(self) -> float:
        """Returns the most seconds that may pass before the next check."""
        if self._limit is None:
            return float("inf")
        statistics = dict(line.split() for line in _read(self._statistics).splitlines())
        used = sum(int(statistics.get(name, 0)) for name in self._counters)
        if used > self._limit and not (self._victim and _is_dying(self._victim)):
            self._kill_largest()
        if not self._kills_all:  # so a late check does no harm
            return float("inf")
        return max((self._limit + HEADROOM_BYTES - used) / _FASTEST_BYTES_PER_SECOND, _SHORTEST_SECONDS)

    def _kill_largest(self) -> None:
        others = (int(entry.name) for entry in os.scandir("/proc") if entry.name.isdecimal())
        self._victim = max((pid for pid in others if pid != 1), key=_resident_pages, default=None)
        if self._victim and _resident_pages(self._victim):
            with suppress(ProcessLookupError):
                os.kill(self._victim, signal.SIGKILL)
                self.killed += 1


def _is_dying(pid: int) -> bool:
    """Its memory is free only once all of its threads are gone."""
    status = _read(Path(f"/proc/{pid}/status"))
    return bool(status) and not ("State:\tZ" in status and "Threads:\t1\n" in status)


def _resident_pages(pid: int) -> int:
    return int((_read(Path(f"/proc/{pid}/statm")) or "0 0").split()[1])


def _read(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
