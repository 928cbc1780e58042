"""The one thing that crosses from the solve Job to the verify Job."""

import posixpath
from pathlib import Path

from proctor.api.plan import Plan, Submission
from proctor.api.report import Outcome, Report, fault
from proctor.errors import ProctorError
from proctor.reasons import Reason
from proctor.storage.archives import pack, unpack
from proctor.storage.layout import SUBMISSION_FILE
from proctor.storage.members import stays_inside
from proctor.storage.store import Store, digest_of
from proctor.storage.untrusted import Entry, LimitError, Limits, walk

MAX_ENTRIES = 100_000


class OverDiskError(LimitError):
    pass


def limits(plan: Plan) -> Limits:
    return Limits(bytes=plan.task.resources.storage_mi << 20, entries=MAX_ENTRIES)


def list_entries(plan: Plan, folder: Path) -> list[Entry]:
    """What the agent left, or a LimitError. Sizes are apparent ones, since a sparse file is saved whole."""
    entries = [_with_safe_link(entry, plan.task.submission_path) for entry in walk(folder, MAX_ENTRIES)]
    max_bytes = limits(plan).bytes
    size = sum(entry.size for entry in entries if entry.is_file)
    if size > max_bytes:
        raise OverDiskError(f"its files have {size:,} bytes, and the task's disk holds {max_bytes:,}")
    return entries


def _with_safe_link(entry: Entry, root: str) -> Entry:
    """Keeps a link only if it stays within the submission, which the task saw at `root`."""
    text = entry.link
    if text is None:
        return entry
    if f"{text}/".startswith(f"{root}/"):
        text = posixpath.relpath(text, posixpath.dirname(f"{root}/{entry.name}"))
    return entry._replace(link=text if stays_inside(entry.name, text) else None)


def save(entries: list[Entry], folder: str, store: Store) -> str:
    """Stores what `list_entries` found, and returns the digest of what arrived."""
    path = f"{folder}/{SUBMISSION_FILE}"
    with store.open(path, "wb") as stream:
        pack(entries, stream, exact=True)
    with store.open(path, "rb") as stream:
        return digest_of(stream)


def restore(submission: Submission, into: Path, store: Store) -> Report:
    """Unpacks a submission. The report has an outcome if there is nothing to grade.

    If nobody saw the solve Job end, its stored report tells. It may have the agent's failure or, under
    Shared isolation, the verdict itself.
    """
    report = Report(reason=Reason.STEP_DONE)
    digest = submission.digest
    if digest is None:
        report = _found_report(submission.folder, store)
        if report.outcome:
            return report
        digest = report.found.digest if report.found else None
    try:
        with store.open_checked(f"{submission.folder}/{SUBMISSION_FILE}", digest) as stream:
            unpack(stream, into)
    except FileNotFoundError:
        return _missing("the submission is no longer in the storage", report.found)
    except ProctorError as error:
        if error.reason != Reason.STORAGE_CORRUPT:
            raise
        return _missing(error.message, report.found)
    return report


def _found_report(folder: str, store: Store) -> Report:
    """Says what the stored report of a solve Job, whose end nobody saw, means for its verify Job."""
    report = store.report_in(folder)
    if report is None:
        return _missing("the solve Pod was removed before it had saved its work", None)
    spent = Report(reason=Reason.REPORT_LOST, usage=report.usage, judge_usage=report.judge_usage)
    if report.outcome is Outcome.INFRASTRUCTURE_FAILED:
        return _missing(f"the solve Job saved nothing: {report.message}", spent)
    if report.interrupted:
        return _missing("the solve Pod was removed while the agent was at work", spent)
    if report.outcome:
        found = spent.but(agent_ending=report.agent_ending)
        return report.but(usage=None, judge_usage=None, digest=None, agent_ending=None, found=found)
    return Report(reason=Reason.STEP_DONE, found=report.but(agent_ending=report.reason))


def _missing(message: str, found: Report | None) -> Report:
    return fault(Reason.SUBMISSION_MISSING, message).but(found=found)
