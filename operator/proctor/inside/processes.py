"""The processes of the `task` container, as its PID 1 sees them."""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable
from typing import IO

from proctor.inside.accounts import Account
from proctor.inside.launch import Command
from proctor.inside.memory import MemoryGuard

HEAD_BYTES = 16 << 20
TAIL_BYTES = 1 << 20
_TICK_SECONDS = 0.1
_FIRST_TICK_SECONDS = 0.01  # most waits for a sidecar are short
_GRACE_SECONDS = 5  # between SIGTERM and SIGKILL: enough to flush a file


class Output:
    """Copies the start of a command's output as it comes and the end when closed, so it fills no disk."""

    def __init__(self, *streams: IO[bytes]) -> None:
        self._streams = streams
        self._size = 0
        self._tail = bytearray()

    def write(self, chunk: bytes) -> None:
        room = max(HEAD_BYTES - self._size, 0)
        self._size += len(chunk)
        self._emit(chunk[:room])
        self._tail += chunk[room:]
        del self._tail[:-TAIL_BYTES]

    def close(self) -> None:
        if (omitted := self._size - HEAD_BYTES - len(self._tail)) > 0:
            self._emit(f"\n[proctor: {omitted:,} bytes of output are left out here]\n".encode())
        self._emit(bytes(self._tail))

    def _emit(self, data: bytes) -> None:
        for stream in self._streams if data else ():
            with contextlib.suppress(OSError):  # a full disk must not stop the supervisor
                stream.write(data)
                stream.flush()


class Processes:
    def __init__(self) -> None:
        self._outputs: dict[int, Output] = {}  # by the pipe that feeds each
        self._input = -1
        self._started: dict[int, subprocess.Popen[bytes]] = {}
        self.terminated = False
        self.memory = MemoryGuard()
        self.on_tick: Callable[[], None] = lambda: None
        signal.signal(signal.SIGTERM, self._note_termination)
        # A child's death cuts a wait short, through a pipe whose bytes go nowhere.
        alarm, trigger = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._outputs[alarm] = Output()
        signal.set_wakeup_fd(trigger, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def record_in(self, output: Output) -> None:
        """Takes the output of the commands to come. Earlier ones keep their own."""
        pipe, self._input = os.pipe()
        self._outputs[pipe] = output

    def start(self, command: Command, account: Account) -> int:
        process = subprocess.Popen(
            command.argv,
            env=os.environ | {"HOME": account.home} | command.env,
            cwd=command.workdir,
            user=0 if command.switches_user else account.uid,
            group=account.gid,
            extra_groups=account.groups,
            start_new_session=True,
            stdin=subprocess.DEVNULL,
            stdout=self._input,
            stderr=self._input,
        )
        self._started[process.pid] = process
        return process.pid

    def exit_code(self, pid: int) -> int | None:
        return self._started[pid].returncode

    def wait(self, seconds: float, until: Callable[[], bool] = lambda: False) -> bool:
        """Relays output meanwhile. False if the time ran out or the container was told to stop."""
        began = checked = time.monotonic()
        while not self.terminated:
            self._reap()
            if until():
                return True
            if (now := time.monotonic()) > began + seconds:
                break
            if now >= checked:  # and not for every piece of output
                self.on_tick()
                tick = _TICK_SECONDS if now > began + 1 else _FIRST_TICK_SECONDS
                checked = now + min(tick, self.memory.check())
            self._relay(checked - now)
        return False

    def end_group(self, pid: int) -> None:
        """Ends a command that still runs, with those of its processes that have not detached themselves."""
        if self.exit_code(pid) is None:
            _signal(-pid, signal.SIGTERM)
            self.wait(_GRACE_SECONDS, lambda: self.exit_code(pid) is not None)
            _signal(-pid, signal.SIGKILL)

    def end_all(self, with_notice: bool) -> None:
        for signal_number in (signal.SIGTERM, signal.SIGKILL) if with_notice else (signal.SIGKILL,):
            _signal(-1, signal_number)
            deadline = time.monotonic() + _GRACE_SECONDS
            while self._reap() and time.monotonic() < deadline:
                self._relay(0.01)
        while self._relay(0):
            pass

    def _note_termination(self, *_: object) -> None:
        self.terminated = True

    def _relay(self, seconds: float) -> bool:
        readable = select.select(list(self._outputs), [], [], seconds)[0]
        for pipe in readable:
            self._outputs[pipe].write(os.read(pipe, 1 << 16))
        return bool(readable)

    def _reap(self) -> bool:
        """Collects dead processes, orphans included, and says whether any are still alive."""
        try:
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if (process := self._started.get(reaped[0])) and process.returncode is None:
                    process.returncode = os.waitstatus_to_exitcode(reaped[1])
        except ChildProcessError:
            return False
        return True


def _signal(target: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(target, number)
