"""The node's control groups, under cgroup v1 or v2."""

import os
from contextlib import suppress
from pathlib import Path

from hack.cluster.requirements import refusal
from hack.cluster.shell import run

_MOUNT = Path("/sys/fs/cgroup")
_PREFIX = "proctor-node-"
_V2_CONTROLLERS = {"cpu", "cpuset", "memory", "pids"}


def create(suffix: str) -> list[Path]:
    """Make the node's group in each hierarchy, clearing away those that killed nodes left behind."""
    groups = []
    for parent in _parents():
        for abandoned in parent.glob(f"{_PREFIX}*"):
            if not _has_processes(abandoned):
                remove(abandoned)
        group = parent / f"{_PREFIX}{suffix}"
        group.mkdir()
        if not _is_v2() and (group / "cpuset.cpus").exists():
            for name in ("cpuset.cpus", "cpuset.mems"):  # They start empty, which admits no process.
                (group / name).write_text((parent / name).read_text())
        groups.append(group)
    return groups


def add_process(pid: int, groups: list[Path]) -> None:
    for group in groups:
        (group / "cgroup.procs").write_text(str(pid))


def remove(group: Path) -> bool:
    """Remove a group and those below it. Returns False while the kernel still holds one."""
    for folder, _, _ in os.walk(group, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()
    return not group.exists()


def mount_in_node() -> None:
    """Mount a fresh /sys, in which the node's groups are the roots."""
    is_v2 = _is_v2()
    run("mount", "-t", "sysfs", "sysfs", "/sys")
    if is_v2:
        run("mount", "-t", "cgroup2", "cgroup2", _MOUNT)
        _delegate_v2_controllers()
        return
    run("mount", "-t", "tmpfs", "tmpfs", _MOUNT)
    for controllers in _v1_memberships():
        folder = _v1_mount(controllers)
        folder.mkdir()
        run("mount", "-t", "cgroup", "-o", controllers.replace("name=", "none,name="), "cgroup", folder)


def _delegate_v2_controllers() -> None:
    """A v2 group can hand controllers down only while it has no processes of its own."""
    leaf = _MOUNT / "daemons"
    leaf.mkdir()
    add_process(os.getpid(), [leaf])
    available = (_MOUNT / "cgroup.controllers").read_text().split()
    (_MOUNT / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in available))


def _parents() -> list[Path]:
    if not _is_v2():
        # Below the caller's own groups, so that a limit on the caller also binds the cluster.
        return [_v1_mount(controllers) / path.lstrip("/") for controllers, path in _v1_memberships().items()]
    # The caller's v2 group has processes, so it cannot hand controllers down. The root can.
    if missing := _V2_CONTROLLERS - set((_MOUNT / "cgroup.subtree_control").read_text().split()):
        raise refusal(f"{_MOUNT}/cgroup.subtree_control lacks {', '.join(sorted(missing))}")
    return [_MOUNT]


def _is_v2() -> bool:
    return (_MOUNT / "cgroup.controllers").exists()


def _v1_memberships() -> dict[str, str]:
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controllers: path for _, controllers, path in lines if controllers}


def _v1_mount(controllers: str) -> Path:
    return _MOUNT / controllers.removeprefix("name=")


def _has_processes(group: Path) -> bool:
    return any(procs.read_text() for procs in group.rglob("cgroup.procs"))
