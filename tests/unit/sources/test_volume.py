import subprocess
import sys

import pytest

from proctor.errors import ProctorError
from proctor.sources import Fetched
from tests.support.git import commit, git


@pytest.fixture
def locate(fetch):
    return lambda path: fetch("persistentVolumeClaim", claimName="data", path=path)


def test_a_plain_folder_has_no_revision_even_if_the_mount_is_within_a_checkout(locate, suite, tmp_path):
    commit(tmp_path)
    assert locate("suite/") == Fetched(suite, None)


def test_a_missing_folder_is_answered_with_what_is_there(locate, suite):
    (suite / "README").touch()
    with pytest.raises(
        ProctorError, match=r"data has no folder 'suite/Tasks/x'.* /suite holds README, tasks/"
    ):
        locate("suite/Tasks/x")


def test_a_link_out_of_the_claim_is_refused(locate, suite, tmp_path):
    (suite / "out").symlink_to(tmp_path)
    with pytest.raises(ProctorError, match="link out of the claim"):
        locate("suite/out")


def test_another_users_checkout_gives_its_commit_and_runs_nothing(locate, suite, tmp_path, monkeypatch):
    head = commit(suite)
    for setting in ("core.fsmonitor", "core.pager", "pager.rev-parse"):
        git(suite, "config", setting, f"touch {tmp_path}/ran")
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert locate("suite/tasks").revision == head
    assert not (tmp_path / "ran").exists()


def test_a_hugging_face_cache_gives_its_commit_and_its_links_resolve(locate, tmp_path):
    cache, head = tmp_path / "claim/datasets--a--b", "ab" * 20
    for folder in ("blobs", f"snapshots/{head}"):
        (cache / folder).mkdir(parents=True)
    (cache / "blobs/1").write_text("content")
    (cache / f"snapshots/{head}/file").symlink_to("../../blobs/1")
    fetched = locate(f"datasets--a--b/snapshots/{head}")
    assert (fetched.revision, (fetched.folder / "file").read_text()) == (head, "content")


def test_a_volume_needs_no_library_of_another_source_or_store():
    code = "import sys, proctor.sources.volume, proctor.storage.store; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"fsspec", "botocore", "aiohttp", "huggingface_hub"}.intersection(loaded)
