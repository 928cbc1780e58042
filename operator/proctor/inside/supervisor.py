"""PID 1 of the `task` container: switches user, keeps the time limit, and leaves no process behind.

It exits 0 however the command ended, unless it was told to stop. An eviction must not look like a finish.
"""

import contextlib
import ctypes
import json
import os
import signal
import sys
from itertools import count
from pathlib import Path

from proctor.inside import paths, presence
from proctor.inside.accounts import Account, find_account
from proctor.inside.files import clear, place_files, save_artifacts
from proctor.inside.launch import STORE_WAIT_SECONDS, TERMINATED_EXIT_CODE, TIMED_OUT_STATUS, Ending, Launch
from proctor.inside.processes import Output, Processes
from proctor.inside.services import start_services

_SIDECAR_SECONDS = 900  # the kubelet waits up to 300 s before each restart
_OVERRUN_SECONDS = 3600  # what a phase may take beside its command, should the supervisor itself get stuck
_PR_SET_DUMPABLE = 4


class Supervisor:
    def __init__(self, resources: contextlib.ExitStack, processes: Processes) -> None:
        self._resources = resources
        self._processes = processes
        self._pid: int | None = None  # of the agent or verifier

    def run(self) -> Ending:
        """Runs each phase that is released, and returns how the last of them ended."""
        processes = self._processes
        launch, account = Launch.read(paths.phase_folder(0) / paths.LAUNCH), Account.read(paths.ACCOUNT)
        output = self._open_output(launch)
        for number in count():
            signal.alarm(launch.timeout_seconds + launch.command.overhead_seconds + _OVERRUN_SECONDS)
            processes.memory.killed = 0
            ending = self._execute(number, launch, account)._replace(
                out_of_memory=processes.memory.killed > 0
            )
            goes_on = not launch.is_last and ending.cause not in ("NotStarted", "Terminated")
            if not goes_on:
                self._end_every_process()
            elif self._pid:
                processes.end_group(self._pid)  # services that it started are for the next phase to see
            for line in filter(None, [ending.message, *save_artifacts(launch.artifacts)]):
                output.write(f"proctor: {line}\n".encode(errors="replace"))
            signal.alarm(0)
            if not goes_on:
                return ending

            _record(ending, paths.phase_ending(number))
            following = paths.phase_folder(number + 1)
            processes.wait(launch.release_seconds, following.exists)
            if processes.terminated:
                ending = Ending("Terminated")
                break
            try:
                launch = Launch.read(following / paths.LAUNCH)
                user = launch.command.user
                account = find_account(user) if user else Account.read(paths.IMAGE_ACCOUNT)
                _empty(Path(launch.output).parent)
                output = self._open_output(launch)
            except (OSError, LookupError, ValueError, RecursionError) as error:
                ending = Ending("NotStarted", message=f"the tests could not be set up: {error}")
                break
        self._end_every_process()
        return ending

    def _open_output(self, launch: Launch) -> Output:
        file = self._resources.enter_context(Path(launch.output).open("wb"))  # noqa: SIM115
        output = Output(sys.stdout.buffer, file)
        self._resources.callback(output.close)
        self._processes.record_in(output)
        return output

    def _execute(self, number: int, launch: Launch, account: Account) -> Ending:
        processes, gateway, self._pid = self._processes, paths.gateway_folder(number), None
        port = None
        try:
            self._await_sidecar(paths.COLLECTING)
            if launch.has_upstream:
                port = presence.GatewayPort(number)
                processes.on_tick = port.hand_over
                self._await_sidecar(gateway / paths.LEDGER)
            place_files(launch, account)
            start_services(launch.services, launch.command.workdir, processes)
            if processes.terminated:
                return Ending("Terminated")
            if not launch.command.argv:
                return Ending("Exited", 0)
            self._pid = processes.start(launch.command, account)
            ending = self._watch(self._pid, launch, gateway / paths.STOP)
            return ending._replace(unserved=port is not None and port.has_callers)
        except (OSError, ValueError, RecursionError) as error:
            return Ending("NotStarted", message=str(error))
        finally:
            if port:
                port.close()

    def _await_sidecar(self, file: Path) -> None:
        if not (self._processes.wait(_SIDECAR_SECONDS, file.exists) or self._processes.terminated):
            raise TimeoutError(f"no sidecar wrote {file}")

    def _watch(self, pid: int, launch: Launch, stop: Path) -> Ending:
        processes, overhead = self._processes, launch.command.overhead_seconds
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
    draft = path.with_suffix(".draft")
    with contextlib.suppress(OSError, RecursionError):  # the task may have put anything at these paths
        clear(draft)
        draft.write_text(json.dumps(ending._asdict()))
        clear(path)
        draft.rename(path)


def _exit_if_overdue(*_: object) -> None:
    if not (seconds_left := signal.alarm(0)):
        os._exit(1)
    signal.alarm(seconds_left)  # the task sent it


def main() -> int:
    if os.getpid() != 1:
        sys.exit(
            "the supervisor signals every process that it can see, so it runs only as a container's PID 1"
        )
    ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, 0)  # even a root task cannot trace us or edit our memory
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # PID 1 is deaf to signals that it does not handle
    signal.signal(signal.SIGALRM, _exit_if_overdue)
    processes, task = Processes(), presence.hold(presence.TASK)
    with presence.hold(presence.SUPERVISOR):
        with task:
            with contextlib.ExitStack() as resources:
                ending = Supervisor(resources, processes).run()
            _record(ending, paths.ENDING)
        if paths.COLLECTING.exists():
            processes.wait(STORE_WAIT_SECONDS + _SIDECAR_SECONDS, paths.DONE.exists)
    return TERMINATED_EXIT_CODE if ending.cause == "Terminated" else 0


if __name__ == "__main__":
    os._exit(main())  # all is written, and Python's own clean-up is slow
