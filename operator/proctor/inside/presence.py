"""What the supervisor and the sidecars tell each other through sockets, since a task's root can forge files.

A name in the abstract namespace is held until its holder closes it or dies. The task can do neither for it.
"""

import select
import socket
from contextlib import suppress

from proctor.inside import paths

SUPERVISOR = "\0proctor-supervisor"  # held for as long as the task container runs
TASK = "\0proctor-task"  # held from before that, until the task's last process has ended


def phase(number: int) -> str:
    """Held while the phase may use its upstream."""
    return f"\0proctor-phase-{number}"


START_SECONDS = 20  # a sidecar that sees no supervisor for this long exits, in case it has missed SIGTERM
END_SECONDS = 5  # likewise once its work is done and the supervisor is gone


def hold(name: str) -> socket.socket:
    holder = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    holder.bind(name)
    return holder


def is_held(name: str) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as caller:
        return caller.connect_ex(name) == 0


class GatewayPort:
    """The supervisor keeps the gateway's port open, so that a request waits while the gateway restarts."""

    def __init__(self, number: int) -> None:
        self._wish = paths.gateway_folder(number) / paths.MAILBOX
        self._listener = socket.create_server(paths.GATEWAY_ADDRESS, backlog=1024)
        self._phase = hold(phase(number))

    def hand_over(self) -> None:
        """Sends it to a gateway that asks for it, by naming a socket where the task cannot write."""
        with suppress(OSError):
            mailbox = self._wish.read_text()
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender:
                sender.connect(mailbox)
                socket.send_fds(sender, [b"."], [self._listener.fileno()])

    @property
    def has_callers(self) -> bool:
        return bool(select.select([self._listener], [], [], 0)[0])

    def close(self) -> None:
        self._listener.close()
        self._phase.close()
