"""A Git repository, served over HTTP by Git's own backend."""

import base64
import os
import subprocess

from tests.support.serving import BackgroundServer, QuietHandler

_ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def git(folder, *arguments):
    author = ["-c", "user.name=Proctor tests", "-c", "user.email=tests@example.com"]
    command = ["git", *author, *arguments]
    return subprocess.check_output(command, cwd=folder, env=_ENVIRONMENT, text=True).strip()


def commit(folder):
    """Commits all that the folder holds to its branch `main`, and returns the commit."""
    git(folder, "init", "--quiet", "--initial-branch=main")
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=Change")
    return git(folder, "rev-parse", "HEAD")


class GitServer(BackgroundServer):
    """`with GitServer(folder, host=..., token=...) as server:` serves a checkout at `server.repository`.

    `faults` is a list of statuses with which the next requests are answered.
    """

    def __init__(self, folder, *, host="127.0.0.1", token=None):
        super().__init__((host, 0), _Handler)
        self.folder = folder
        self.token = token
        self.faults = []
        self.repository = f"{self.url}/suite.git"


class _Handler(QuietHandler):
    def do_GET(self):  # noqa: N802
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path, _, query = self.path.partition("?")
        credentials = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if self.server.faults:
            self.send(self.server.faults.pop(0))
        elif self.server.token and credentials.decode().partition(":")[2] != self.server.token:
            self.send(401, headers={"WWW-Authenticate": 'Basic realm="git"'})
        elif not path.startswith("/suite.git/"):
            self.send(404)
        else:
            self._run_backend(path.removeprefix("/suite.git"), query, body)

    def do_POST(self):  # noqa: N802
        self.do_GET()

    def _run_backend(self, path, query, body):
        request = {
            "GIT_PROJECT_ROOT": str(self.server.folder / ".git"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=body, env=_ENVIRONMENT | request, capture_output=True
        )
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        self.send(200, content, dict(line.split(": ", 1) for line in head.decode().splitlines()))
