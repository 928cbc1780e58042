"""What `stage` asks of `preflight` and the supervisor, and what the supervisor notes at the end."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Command:
    argv: list[str] = field(default_factory=list)  # empty: there is nothing to run
    env: dict[str, str] = field(default_factory=dict)  # on top of the image's
    user: str | None = None  # name or uid, with an optional :group; the default is the image's
    workdir: str | None = None  # the default is the image's


@dataclass(frozen=True)
class Placement:
    """Files to put into the task's image before the command starts, as a Dockerfile's COPY would."""

    source: str  # a file, or a folder whose contents are merged into the target
    target: str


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

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)))

    @classmethod
    def read(cls, path: Path) -> "Launch":
        fields = json.loads(path.read_bytes())
        fields["command"] = Command(**fields["command"])
        fields["check"] = Command(**fields["check"])
        fields["placements"] = [Placement(**placement) for placement in fields["placements"]]
        return cls(**fields)


@dataclass(frozen=True)
class Ending:
    """How the command ended. A root task can forge it, so it never decides whether there is another try."""

    # Stopped: by the gateway. Killed: the supervisor itself was, as a rule for lack of memory.
    cause: Literal["Exited", "TimedOut", "Stopped", "Terminated", "Killed", "NotStarted"]
    exit_code: int | None = None  # negative for a signal
    message: str = ""  # why it was not started
