"""What `stage` asks of `preflight` and the supervisor, and what the supervisor notes at the end."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from proctor.inside import paths

UNFIT_STATUS = 78  # a check exits with this to say that the image lacks something
TIMED_OUT_STATUS = 124  # a command that has `overhead_seconds` exits with this at its limit

TERMINATED_EXIT_CODE = 143  # the supervisor's, when it was told to stop; otherwise it exits 0


@dataclass(frozen=True)
class Command:
    argv: list[str] = field(default_factory=list)  # empty: there is nothing to run
    env: dict[str, str] = field(default_factory=dict)  # on top of the image's
    user: str | None = None  # name or uid, with an optional :group; the default is the image's
    workdir: str | None = None  # the default is the image's
    switches_user: bool = False  # it starts as root, and finds its user in `paths.ACCOUNT`
    overhead_seconds: int = 0  # if set, it keeps the time limit itself, and may take this much more


@dataclass(frozen=True)
class Placement:
    """Files to put into the task's image before the command starts, as a Dockerfile's COPY would."""

    source: str  # a file, or a folder whose contents are merged into the target
    target: str
    replaces: bool = False  # whatever is at the target goes first


@dataclass(frozen=True)
class Artifact:
    """A file or folder to copy out of the image once the command has ended, if it exists by then."""

    source: str
    target: str
    exclude: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class HealthCheck:
    argv: list[str]
    interval_seconds: float
    timeout_seconds: float
    start_period_seconds: float  # failures count only after this
    start_interval_seconds: float
    retries: int


@dataclass(frozen=True)
class Services:
    """What runs as the image's own user before the command starts."""

    entrypoint: list[str] = field(default_factory=list)  # left running
    env: dict[str, str] = field(default_factory=dict)
    health: HealthCheck | None = None


@dataclass(frozen=True)
class Launch:
    command: Command
    timeout_seconds: int
    output: str  # the file that gets a copy of the command's output
    seed: str | None  # a folder of the image whose files the submission starts with
    placements: list[Placement]
    owned: list[str]  # folders that are given to the command's user
    check: Command  # for `preflight`
    gpus: int
    whole_gpus: bool
    await_files: list[str]  # the sidecars' signs of life
    services: Services = field(default_factory=Services)
    artifacts: list[Artifact] = field(default_factory=list)
    shared: bool = False  # the tests follow in this container
    stop_file: str = str(paths.STOP)

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> "Launch":
        fields = json.loads(path.read_bytes())
        fields["command"] = Command(**fields["command"])
        fields["check"] = Command(**fields["check"])
        fields["placements"] = [Placement(**placement) for placement in fields["placements"]]
        fields["artifacts"] = [Artifact(**artifact) for artifact in fields["artifacts"]]
        health = fields["services"].pop("health")
        fields["services"] = Services(**fields["services"], health=health and HealthCheck(**health))
        return cls(**fields)


@dataclass(frozen=True)
class Ending:
    """How the command ended. A root task can forge it, so it never decides whether there is another try."""

    # Stopped: by the gateway. Killed: the supervisor itself was, as a rule for lack of memory.
    cause: Literal["Exited", "TimedOut", "Stopped", "Terminated", "Killed", "NotStarted"]
    exit_code: int | None = None  # negative for a signal
    message: str = ""  # why it was not started


def script_argv(path: str) -> list[str]:
    """Starts a task's script from bash, as Harbor does, so that bash also reads one that has no #! line."""
    through_bash = 'if command -v bash >/dev/null; then exec bash -c \'"$0"\' "$0"; else exec "$0"; fi'
    return ["/bin/sh", "-c", through_bash, path]
