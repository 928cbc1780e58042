"""PID 1 of the `task` container: switches user, keeps the time limit, and leaves no process behind.

It exits 0 however the command ended, unless it was told to stop. An eviction must not look like a finish.
"""

import contextlib
import ctypes
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

from proctor.inside import paths
from proctor.inside.accounts import Account
from proctor.inside.furnish import furnish
from proctor.inside.launch import Command, Ending, Launch
from proctor.inside.transcript import Transcript

_SIDECAR_PATIENCE_SECONDS = 120
_GRACE_SECONDS = 5  # between SIGTERM and SIGKILL: enough to flush a file
_TICK_SECONDS = 0.1
_PR_SET_DUMPABLE = 4


class Supervisor:
    def __init__(self, launch: Launch, transcript: Transcript) -> None:
        self._launch = launch
        self._transcript = transcript
        self._output, self._input = os.pipe()
        self._exit_codes: dict[int, int | None] = {}
        self._terminated = False
        signal.signal(signal.SIGTERM, self._note_termination)

    def run(self) -> Ending:
        try:
            self._await_sidecars()
            account = Account.read(paths.ACCOUNT)
            furnish(self._launch, account)
            if self._terminated:
                return Ending("Terminated")
            if not self._launch.command.argv:
                return Ending("Exited", 0)
            process = self._start(self._launch.command, account)
        except (OSError, ValueError) as error:
            return Ending("NotStarted", message=str(error))
        ending = self._watch(process.pid)
        self._end_every_process()
        return ending

    def _note_termination(self, *_: object) -> None:
        self._terminated = True

    def _await_sidecars(self) -> None:
        deadline = time.monotonic() + _SIDECAR_PATIENCE_SECONDS
        for file in self._launch.await_files:
            while not Path(file).exists() and not self._terminated:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"no sidecar wrote {file}")
                time.sleep(0.02)

    def _start(self, command: Command, account: Account) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            command.argv,
            env=os.environ | {"HOME": account.home} | command.env,
            cwd=command.workdir,
            user=account.uid,
            group=account.gid,
            extra_groups=account.groups,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=self._input,
            stderr=self._input,
        )
        self._exit_codes[process.pid] = None
        return process

    def _watch(self, pid: int) -> Ending:
        deadline = time.monotonic() + self._launch.timeout_seconds
        while not self._terminated:
            self._relay(_TICK_SECONDS)
            self._reap()
            if paths.STOP.exists():
                return Ending("Stopped")
            if self._exit_codes[pid] is not None:
                return Ending("Exited", self._exit_codes[pid])
            if time.monotonic() > deadline:
                return Ending("TimedOut")
        return Ending("Terminated")

    def _end_every_process(self) -> None:
        # A command that has exited gives its leftovers no notice: they could use it to rewrite a verdict.
        running = None in self._exit_codes.values()
        for signal_number in (signal.SIGTERM, signal.SIGKILL) if running else (signal.SIGKILL,):
            with contextlib.suppress(ProcessLookupError):
                os.kill(-1, signal_number)
            deadline = time.monotonic() + _GRACE_SECONDS
            while self._reap() and time.monotonic() < deadline:
                self._relay(0.01)
        while self._relay(0):
            pass

    def _relay(self, patience: float) -> bool:
        readable = bool(select.select([self._output], [], [], patience)[0])
        if readable:
            self._transcript.write(os.read(self._output, 1 << 16))
        return readable

    def _reap(self) -> bool:
        """Collects dead processes, orphans included, and says whether any are still alive."""
        try:
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if reaped[0] in self._exit_codes:
                    self._exit_codes[reaped[0]] = os.waitstatus_to_exitcode(reaped[1])
        except ChildProcessError:
            return False
        return True


def _record(ending: Ending) -> None:
    with contextlib.suppress(OSError):  # the task may have put anything at this path
        shutil.rmtree(paths.ENDING, ignore_errors=True)
        paths.ENDING.unlink(missing_ok=True)
        paths.ENDING.write_text(json.dumps(asdict(ending)))


def main() -> int:
    if os.getpid() != 1:
        sys.exit(
            "the supervisor signals every process that it can see, so it runs only as a container's PID 1"
        )
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0)  # even a root task cannot trace us or edit our memory
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # PID 1 is deaf to signals that it does not handle
    launch = Launch.read(paths.LAUNCH)
    with Path(launch.output).open("wb") as file:
        transcript = Transcript(sys.stdout.buffer, file)
        ending = Supervisor(launch, transcript).run()
        transcript.write(f"proctor: {ending.message}\n".encode() if ending.message else b"")
        transcript.close()
    _record(ending)
    return 143 if ending.cause == "Terminated" else 0


if __name__ == "__main__":
    sys.exit(main())
