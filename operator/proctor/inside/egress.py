"""Talking to the `egress` sidecar. As a program, this waits until that listens."""

import socket
import time

from proctor.inside import paths

BEGIN_WORK = b"BEGIN-WORK"  # in the place of an HTTP method


def begin_work() -> None:
    """Ends the phase's set-up for good, and with it the network that the task declares for that."""
    with _connect() as connection:
        connection.sendall(BEGIN_WORK + b" * HTTP/1.1\r\n\r\n")
        if not connection.recv(1):
            raise ConnectionError("the egress sidecar did not confirm the end of the set-up")


def _connect(seconds: float = 600) -> socket.socket:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return socket.create_connection(paths.EGRESS_ADDRESS, timeout=60)
        except ConnectionRefusedError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


if __name__ == "__main__":
    _connect(120).close()
