"""What `stage` asks of `preflight` and the supervisor, and what the supervisor notes at the end."""

import json
from pathlib import Path
from typing import Literal, NamedTuple

UNFIT_STATUS = 78  # a check exits with this to say that the image lacks something
TIMED_OUT_STATUS = 124  # a command that has `overhead_seconds` exits with this at its limit

# How long a Pod keeps finished work that the storage does not take: far cheaper than solving again.
STORE_WAIT_SECONDS = 12 * 3600

TERMINATED_EXIT_CODE = 143  # the supervisor's, when it was told to stop; otherwise it exits 0


class Command(NamedTuple):
    argv: list[str] = []  # empty: there is nothing to run
    env: dict[str, str] = {}  # on top of the image's
    user: str | None = None  # name or uid, with an optional :group; the default is the image's
    workdir: str | None = None  # the default is the image's
    switches_user: bool = False  # it starts as root, and finds its user in `paths.ACCOUNT`
    overhead_seconds: int = 0  # if set, it keeps the time limit itself, and may take this much more


class Placement(NamedTuple):
    """Files to put into the task's image before the command starts, as a Dockerfile's COPY would."""

    source: str  # a file, or a folder whose contents are merged into the target
    target: str
    replaces: bool = False  # whatever is at the target goes first


class Artifact(NamedTuple):
    """A file or folder to copy out of the image once the command has ended, if it exists by then."""

    source: str
    target: str
    exclude: list[str] = []


class HealthCheck(NamedTuple):
    argv: list[str]
    interval_seconds: float
    timeout_seconds: float
    start_period_seconds: float  # failures count only after this
    start_interval_seconds: float
    retries: int


class Services(NamedTuple):
    """What runs as the image's own user before the command starts."""

    entrypoint: list[str] = []  # left running
    env: dict[str, str] = {}
    health: HealthCheck | None = None


class Launch(NamedTuple):
    """One phase, as the task's image sees it."""

    command: Command
    timeout_seconds: int
    output: str  # the file that gets a copy of the command's output
    has_upstream: bool
    is_last: bool
    release_seconds: int  # the longest wait for the next phase, while the sidecars finish with this one
    placements: list[Placement]
    owned: list[str]  # folders that are given to the command's user
    services: Services
    artifacts: list[Artifact]
    # The rest is for `preflight`, which reads the first phase's.
    seed: str | None  # a folder of the image whose files the submission starts with
    check: Command
    gpus: int
    whole_gpus: bool

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(self))

    @classmethod
    def read(cls, path: Path) -> "Launch":
        raw = cls(*json.loads(path.read_bytes()))
        entrypoint, env, health = raw.services
        return raw._replace(
            command=Command(*raw.command),
            placements=[Placement(*placement) for placement in raw.placements],
            services=Services(entrypoint, env, HealthCheck(*health) if health else None),
            artifacts=[Artifact(*artifact) for artifact in raw.artifacts],
            check=Command(*raw.check),
        )


class Ending(NamedTuple):
    """How the command ended. A root task can forge it, so it never decides whether there is another try."""

    # Stopped: by the gateway. Killed: the supervisor itself was, as a rule for lack of memory.
    cause: Literal["Exited", "TimedOut", "Stopped", "Terminated", "Killed", "NotStarted"]
    exit_code: int | None = None  # negative for a signal
    message: str = ""  # why it was not started
    out_of_memory: bool = False  # one of the phase's processes was ended at the task's limit
    unserved: bool = False  # a request was still waiting for the gateway to take it


def script_argv(path: str) -> list[str]:
    """Starts a task's script from bash, as Harbor does, so that bash also reads one that has no #! line."""
    through_bash = 'if command -v bash >/dev/null; then exec bash -c \'"$0"\' "$0"; else exec "$0"; fi'
    return ["/bin/sh", "-c", through_bash, path]
