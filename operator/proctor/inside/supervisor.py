"""PID 1 of the `task` container: switches user, keeps the time limit, and leaves no process behind.

It exits 0 however the command ended, unless it was told to stop. An eviction must not look like a finish.
"""

import contextlib
import ctypes
import json
import os
import signal
import sys
from dataclasses import asdict
from pathlib import Path

from proctor.inside import paths
from proctor.inside.accounts import Account, find_account
from proctor.inside.artifacts import gather
from proctor.inside.furnish import clear, furnish
from proctor.inside.launch import TERMINATED_EXIT_CODE, TIMED_OUT_STATUS, Ending, Launch
from proctor.inside.processes import Processes
from proctor.inside.services import start_services
from proctor.inside.transcript import Transcript

_SIDECAR_PATIENCE_SECONDS = 120
_HANDOVER_PATIENCE_SECONDS = 400  # the gateway may have a probe to finish, and the tests may be large
_PR_SET_DUMPABLE = 4


class Supervisor:
    def __init__(self, resources: contextlib.ExitStack) -> None:
        self._resources = resources
        self._processes = Processes()
        self._pid: int | None = None  # of the agent or verifier

    def run(self, launch: Launch) -> Ending:
        transcript = self._open_transcript(launch)
        ending = self._execute(launch, Account.read(paths.ACCOUNT))
        grades_here = launch.shared and ending.cause not in ("NotStarted", "Terminated")
        if not grades_here:
            self._end_every_process()
        elif self._pid:
            self._processes.end_group(self._pid)  # services that the agent started are for the tests to see
        losses = gather(launch.artifacts)
        for line in filter(None, [ending.message, *losses]):
            transcript.write(f"proctor: {line}\n".encode(errors="replace"))
        if grades_here:
            ending = self._grade(ending)
            self._end_every_process()
        return ending

    def _grade(self, agent_ending: Ending) -> Ending:
        _record(agent_ending, paths.AGENT_ENDING)
        self._processes.wait(_HANDOVER_PATIENCE_SECONDS, paths.HANDOVER.exists)
        if self._processes.terminated:
            return Ending("Terminated")
        try:
            launch = Launch.read(paths.HANDOVER / paths.LAUNCH.name)
            user = launch.command.user
            account = find_account(user) if user else Account.read(paths.IMAGE_ACCOUNT)
            _empty(Path(launch.output).parent)
            self._open_transcript(launch)
        except (OSError, LookupError, ValueError, RecursionError) as error:
            return Ending("NotStarted", message=f"the tests could not be set up: {error}")
        return self._execute(launch, account)

    def _open_transcript(self, launch: Launch) -> Transcript:
        file = self._resources.enter_context(Path(launch.output).open("wb"))  # noqa: SIM115
        transcript = Transcript(sys.stdout.buffer, file)
        self._resources.callback(transcript.close)
        self._processes.record_in(transcript)
        return transcript

    def _execute(self, launch: Launch, account: Account) -> Ending:
        processes, self._pid = self._processes, None
        try:
            self._await_sidecars(launch)
            furnish(launch, account)
            start_services(launch.services, launch.command.workdir, processes)
            if processes.terminated:
                return Ending("Terminated")
            if not launch.command.argv:
                return Ending("Exited", 0)
            self._pid = processes.start(launch.command, account)
        except (OSError, ValueError, RecursionError) as error:
            return Ending("NotStarted", message=str(error))
        return self._watch(self._pid, launch)

    def _await_sidecars(self, launch: Launch) -> None:
        for file in launch.await_files:
            appeared = self._processes.wait(_SIDECAR_PATIENCE_SECONDS, Path(file).exists)
            if not (appeared or self._processes.terminated):
                raise TimeoutError(f"no sidecar wrote {file}")

    def _watch(self, pid: int, launch: Launch) -> Ending:
        processes, stop, overhead = self._processes, Path(launch.stop_file), launch.command.overhead_seconds
        limit = launch.timeout_seconds + overhead
        if not processes.wait(limit, lambda: stop.exists() or processes.exit_code(pid) is not None):
            return Ending("Terminated" if processes.terminated else "TimedOut")
        if stop.exists():
            return Ending("Stopped")
        exit_code = processes.exit_code(pid)
        return (
            Ending("TimedOut") if overhead and exit_code == TIMED_OUT_STATUS else Ending("Exited", exit_code)
        )

    def _end_every_process(self) -> None:
        # A command that has exited gives its leftovers no notice: they could use it to rewrite a verdict.
        self._processes.end_all(with_notice=bool(self._pid and self._processes.exit_code(self._pid) is None))


def _empty(folder: Path) -> None:
    clear(folder)
    folder.mkdir()
    folder.chmod(0o777)


def _record(ending: Ending, path: Path) -> None:
    with contextlib.suppress(OSError, RecursionError):  # the task may have put anything at this path
        clear(path)
        path.write_text(json.dumps(asdict(ending)))


def main() -> int:
    if os.getpid() != 1:
        sys.exit(
            "the supervisor signals every process that it can see, so it runs only as a container's PID 1"
        )
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0)  # even a root task cannot trace us or edit our memory
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # PID 1 is deaf to signals that it does not handle
    with contextlib.ExitStack() as resources:
        ending = Supervisor(resources).run(Launch.read(paths.LAUNCH))
    _record(ending, paths.ENDING)
    return TERMINATED_EXIT_CODE if ending.cause == "Terminated" else 0


if __name__ == "__main__":
    sys.exit(main())
