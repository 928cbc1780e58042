"""A group of long-running programs that live and die with their parent."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from hack.cluster.shell import ClusterError, environment, tail, wait_for


class Daemons:
    def __init__(self, log_folder: Path) -> None:
        self._log_folder = log_folder
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, program: str, flags: Mapping[str, object]) -> None:
        self.start_as(program, [program, *(f"--{flag}={value}" for flag, value in flags.items())])

    def start_as(self, name: str, command: Sequence[str | Path]) -> None:
        with self._log(name).open("wb") as log:
            self._processes[name] = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *command],
                env=environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def check(self) -> None:
        """Raise if a program has ended, with the end of its log."""
        for program, process in self._processes.items():
            if process.poll() is not None:
                log = self._log(program)
                raise ClusterError(f"{program} ended. From {log}:\n{tail(log.read_text(errors='replace'))}")

    def wait_for(self, what: str, condition: Callable[[], bool]) -> None:
        """Wait for a condition, but not for a program that has ended."""

        def holds() -> bool:
            self.check()
            return condition()

        wait_for(f"{what} (logs are in {self._log_folder})", holds)

    def stop(self) -> None:
        # Their data is thrown away, so there is nothing for a graceful stop to save.
        for program in self._processes:
            self.kill(program)

    def kill(self, program: str) -> None:
        self._processes[program].kill()
        self._processes[program].wait()

    def _log(self, program: str) -> Path:
        return self._log_folder / f"{program}.log"
