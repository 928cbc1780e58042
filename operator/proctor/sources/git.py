"""One commit of a Git repository."""

import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from proctor.api.locations import Git
from proctor.errors import ProctorError
from proctor.reasons import Reason
from proctor.sources import Fetched
from proctor.sources.folders import subfolder
from proctor.sources.retry import TransientError, with_retries
from proctor.sources.tokens import one_line_without, read_token

_LFS_POINTER = b"version https://git-lfs"
_SUBMODULE_MODE = "160000"
_CREDENTIAL_HELPER = r"""!f() { printf 'username=x-access-token\npassword=%s\n' "$PROCTOR_GIT_TOKEN"; }; f"""
_REVISION_CURE = "set revision to a branch, a tag or all 40 digits of a commit"
_LASTING = (
    ("couldn't find remote ref|not our ref|unadvertised object", Reason.SOURCE_NOT_FOUND, _REVISION_CURE),
    (
        "Authentication failed|could not read Username|error: 40[13]",
        Reason.SOURCE_DENIED,
        "check the url, and give tokenFrom a token that may read the repository",
    ),
    (
        "repository .*not (found|exported)|is this a git repo",
        Reason.SOURCE_NOT_FOUND,
        "correct the url, or if it is private give tokenFrom a token that may read it",
    ),
)


def clone(source: Git, into: Path, secrets: Path) -> Fetched:
    if re.search(r"^\+|[:*^~?\[\\]", source.revision):
        raise ProctorError(
            Reason.SOURCE_NOT_FOUND, f"{source.revision!r} is no name in Git; {_REVISION_CURE}"
        )
    name = Path(urlsplit(source.url).path).name.removesuffix(".git").lstrip(".") or "repository"
    checkout = _Checkout(into / name, source.url, read_token(source.token_from, secrets))
    checkout.folder.mkdir()
    checkout.git("init", "--quiet", "--template=")
    with_retries(lambda: checkout.git("fetch", "--quiet", "--depth=1", "--", source.url, source.revision))
    checkout.git("checkout", "--quiet", "--detach", "FETCH_HEAD")
    commit = checkout.git("rev-parse", "HEAD").strip()
    _drop_links_that_leave(checkout.folder)
    folder = subfolder(checkout.folder, source.path, f"{source.url} at {commit[:12]}")
    _refuse_stand_ins(checkout, folder)
    _name_submodules(checkout, folder)
    return Fetched(folder, commit)


class _Checkout:
    def __init__(self, folder: Path, url: str, token: str) -> None:
        self.folder = folder
        self.url = url
        self._token = token

    def git(self, *arguments: str) -> str:
        settings = ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"]
        if self._token:
            # Bound to the host, so that a redirect cannot take the token elsewhere.
            origin = urlsplit(self.url)._replace(path="", query="", fragment="").geturl()
            settings += ["-c", f"credential.{origin}.helper={_CREDENTIAL_HELPER}"]
        environment = os.environ | {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "LC_ALL": "C",
            "PROCTOR_GIT_TOKEN": self._token,
        }
        command = ["git", *settings, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True)
        if done.returncode:
            raise self._error(one_line_without(self._token, done.stderr.decode(errors="replace"))[-500:])
        return os.fsdecode(done.stdout)

    def _error(self, complaint: str) -> ProctorError:
        for pattern, reason, cure in _LASTING:
            if re.search(pattern, complaint):
                return ProctorError(reason, f"{self.url}: {complaint} ({cure})")
        return TransientError(f"{self.url}: {complaint} (check the url, and that Pods can reach it)")


def _drop_links_that_leave(root: Path) -> None:
    """Indexing follows links, and must not be led to this Pod's secrets."""
    links = [path for path in root.rglob("*") if path.is_symlink()]
    for link in [link for link in links if not Path(os.path.realpath(link)).is_relative_to(root.resolve())]:
        print(f"Leaving out {str(link.relative_to(root))!a}, a link out of the repository", flush=True)
        link.unlink()


def _refuse_stand_ins(checkout: _Checkout, folder: Path) -> None:
    """A task would run, and be scored, with a pointer in place of its data."""
    for name in checkout.git("ls-files", "-z", ":(attr:filter=lfs)").split("\0"):
        file = checkout.folder / name
        if file.is_relative_to(folder) and file.is_file() and _starts_with(file, _LFS_POINTER):
            raise ProctorError(
                Reason.SOURCE_UNSUPPORTED,
                f"{checkout.url} keeps {name!a} in Git LFS; use a full clone on a volume as the source",
            )


def _name_submodules(checkout: _Checkout, folder: Path) -> None:
    for entry in checkout.git("ls-files", "-z", "--stage").split("\0"):
        name = entry.partition("\t")[2]
        if entry.startswith(_SUBMODULE_MODE) and (checkout.folder / name).is_relative_to(folder):
            print(f"Leaving {name!a} empty, a submodule; a full clone on a volume has it", flush=True)


def _starts_with(file: Path, start: bytes) -> bool:
    with file.open("rb") as content:
        return content.read(len(start)) == start
