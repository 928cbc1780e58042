"""The one thing that crosses from the solve Job to the verify Job."""

from pathlib import Path

from proctor.api.plan import Submission
from proctor.api.report import Outcome, Report
from proctor.errors import ProctorError
from proctor.reasons import Reason
from proctor.storage.archives import pack, unpack
from proctor.storage.layout import REPORT_FILE, SUBMISSION_FILE
from proctor.storage.store import Store, digest_of
from proctor.storage.untrusted import Entry, LimitError, walk

MAX_ENTRIES = 100_000


def list_entries(folder: Path, max_bytes: int) -> list[Entry]:
    """What the agent left, or a LimitError. Sizes are apparent ones, since a sparse file is saved whole."""
    entries = list(walk(folder, MAX_ENTRIES))
    size = sum(entry.size for entry in entries if entry.is_file)
    if size > max_bytes:
        raise LimitError(f"its files have {size:,} bytes, and the task's disk holds {max_bytes:,}")
    return entries


def save(entries: list[Entry], folder: str, store: Store) -> str:
    """Stores the regular files and folders among `entries`, and returns the digest of what arrived."""
    path = f"{folder}/{SUBMISSION_FILE}"
    with store.open(path, "wb") as stream:
        pack(entries, stream)
    with store.open(path, "rb") as stream:
        return digest_of(stream)


def restore(submission: Submission, into: Path, store: Store) -> Report | None:
    """Unpacks a submission, or returns the outcome that a solve Job reached while nobody saw it.

    That is the agent's failure or, under Shared isolation, the verdict itself.
    """
    digest = submission.digest
    if digest is None:
        report = _stored_report(submission.folder, store)
        if report.outcome:
            return report
        digest = report.digest
    with store.open_checked(f"{submission.folder}/{SUBMISSION_FILE}", digest) as stream:
        unpack(stream, into)
    return None


def _stored_report(folder: str, store: Store) -> Report:
    if not store.exists(f"{folder}/{REPORT_FILE}"):
        raise ProctorError(
            Reason.SUBMISSION_MISSING, "the solve Pod was removed before it had saved its work"
        )
    with store.open(f"{folder}/{REPORT_FILE}", "rb") as stream:
        report = Report.model_validate_json(stream.read())
    if report.outcome is Outcome.INFRASTRUCTURE_FAILED:
        raise ProctorError(Reason.SUBMISSION_MISSING, f"the solve Job saved nothing: {report.message}")
    if report.interrupted:
        raise ProctorError(Reason.SUBMISSION_MISSING, "the solve Pod was removed while the agent was at work")
    return report
