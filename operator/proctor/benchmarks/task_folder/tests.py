"""A task's tests: how they are opened, started and spoken of."""

import tempfile
from pathlib import Path

from proctor.errors import ProctorError
from proctor.inside.launch import Ending, script_argv
from proctor.reasons import Reason
from proctor.sealing import fcref
from proctor.storage.layout import Area, blob_path
from proctor.storage.store import Store

FOLDER = "/tests"
ARGV = script_argv(f"{FOLDER}/test.sh")


def prove(archive: Path, password: str | None, unchanged: bool = False) -> int:
    """The size of what a sealed verifier holds. `unchanged` says that its checksum is known to be right."""
    try:
        with archive.open("rb") as stream:
            return fcref.prove(stream, password or fcref.PUBLISHED_PASSWORD)
    except ProctorError as error:
        problem = error.message
        if error.reason == Reason.WRONG_PASSWORD:
            if unchanged:
                problem = "the archive is unchanged, but the password does not open it"
            tried = "check the Secret that it names" if password else "the published password was tried"
            problem += f"; verifiers.passwordFrom must give the suite's password ({tried})"
        raise ProctorError(error.reason, f"{archive}: {problem}") from error


def unseal(digest: str, tests: Path, store: Store, password: str | None) -> None:
    with (
        store.open_checked(blob_path(Area.VERIFIERS, digest), digest) as archive,
        tempfile.TemporaryDirectory(dir=tests) as unsealed,
    ):
        fcref.unseal(archive, Path(unsealed), password or fcref.PUBLISHED_PASSWORD)
        for path in Path(unsealed, "tests").iterdir():
            path.rename(tests / path.name)
    (tests / "test.sh").chmod(0o755)


def tell(ending: Ending, limit_seconds: int) -> str:
    return {
        "Exited": f"test.sh exited with status {ending.exit_code}",
        "TimedOut": f"test.sh reached its limit of {limit_seconds} s",
        "Killed": "test.sh was killed, as a rule for lack of memory",
    }.get(ending.cause, "test.sh was stopped")
