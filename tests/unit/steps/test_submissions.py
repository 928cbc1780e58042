import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hack.testbed.suites import write_files
from proctor.api.plan import Submission
from proctor.api.report import MAX_REPORT_BYTES, Report
from proctor.errors import ProctorError
from proctor.steps.submissions import list_entries, restore, save
from proctor.storage.store import Store


@pytest.fixture
def store(tmp_path):
    return Store.in_folder(tmp_path / "store")


@pytest.fixture
def digest(tmp_path, store):
    output = tmp_path / "output"
    write_files(output, {"run.sh": "#!/bin/sh", os.fsdecode(b"caf\xe9"): "not UTF-8"})
    (output / "run.sh").chmod(0o4755)
    (output / "empty").mkdir()
    (output / "link").symlink_to("/etc/passwd")
    return save(list_entries(output, 1000), "try", store)


def write_report(store, **report):
    with store.open("try/report.json", "wb") as stream:
        stream.write(Report(**report).to_json().encode())


def test_files_folders_and_the_execute_bit_cross_and_links_do_not(tmp_path, store, digest):
    assert restore(Submission(folder="try", digest=digest), tmp_path / "verify", store) is None
    assert sorted(os.fsencode(path.name) for path in (tmp_path / "verify").iterdir()) == [
        b"caf\xe9",
        b"empty",
        b"run.sh",
    ]
    assert (tmp_path / "verify/run.sh").stat().st_mode & 0o7777 == 0o755


def test_a_submission_that_changed_in_the_storage_is_not_graded(tmp_path, store, digest):
    with (tmp_path / "store/try/submission.tar").open("ab") as archive:
        archive.write(b"\0")
    with pytest.raises(ProctorError, match="no longer has digest"):
        restore(Submission(folder="try", digest=digest), tmp_path / "verify", store)


def test_where_the_operator_saw_no_report_the_stored_one_decides(tmp_path, store, digest):
    unseen = Submission(folder="try")
    with pytest.raises(ProctorError, match="before it had saved"):
        restore(unseen, tmp_path / "verify", store)
    write_report(store, outcome="AgentFailed", reason="SubmissionTooLarge")
    assert restore(unseen, tmp_path / "verify", store).reason == "SubmissionTooLarge"
    write_report(store, reason="AgentCrashed", digest=digest, interrupted=True)
    with pytest.raises(ProctorError, match="while the agent was at work"):
        restore(unseen, tmp_path / "verify", store)
    write_report(store, reason="AgentFinished", digest=digest)
    assert restore(unseen, tmp_path / "verify", store) is None
    assert (tmp_path / "verify/run.sh").exists()


@settings(derandomize=True, deadline=None)
@given(st.text(max_size=20), st.integers(0, 2000))
def test_any_message_fits_a_termination_message_and_the_score_is_exact(text, repeats):
    report = Report(outcome="Scored", reason="Graded", score=99.9 / 100, message=text * repeats)
    sent = report.fitted().to_json()
    assert len(sent.encode()) < MAX_REPORT_BYTES
    assert Report.model_validate_json(sent).score == 0.9990000000000001
