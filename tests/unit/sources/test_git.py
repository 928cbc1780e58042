import pytest

from proctor.errors import ProctorError
from tests.support.git import GitServer, commit, git


@pytest.fixture
def server(suite):
    with GitServer(suite) as server:
        server.first = commit(suite)
        yield server


@pytest.fixture
def clone(fetch, server):
    return lambda **fields: fetch("git", **{"url": server.repository} | fields)


def test_a_branch_a_tag_and_a_commit_are_each_pinned_and_fetched_without_history(clone, server, suite):
    git(suite, "tag", "--annotate", "--message=One", "v1")
    (suite / "tasks/a.txt").write_text("second")
    second = commit(suite)
    old, new = (server.first, "first"), (second, "second")
    for revision, expected in {"HEAD": new, "main": new, "v1": old, server.first: old}.items():
        fetched = clone(revision=revision, path="tasks")
        assert (fetched.revision, (fetched.folder / "a.txt").read_text()) == expected
        assert git(fetched.folder, "rev-list", "--count", "HEAD") == "1"


@pytest.mark.parametrize("revision", ["typo", "abc1234", "1" * 40, "main:other", "refs/heads/*"])
def test_an_unknown_revision_is_named_without_a_retry(clone, capsys, revision):
    with pytest.raises(ProctorError, match="set revision to"):
        clone(revision=revision)
    assert "again" not in capsys.readouterr().out


def test_a_wrong_url_or_path_is_named(clone, server):
    with pytest.raises(ProctorError, match=r"correct the url.*tokenFrom"):
        clone(url=server.url + "/other.git")
    with pytest.raises(ProctorError, match=r"holds .*tasks/"):
        clone(path="task")


def test_a_token_opens_a_private_repository_and_is_left_nowhere(clone, server, tmp_path):
    server.token = "made-up $(token) \\n'"
    assert clone(token=server.token).revision == server.first
    left = [path.read_bytes() for path in (tmp_path / "scratch").rglob("*") if path.is_file()]
    assert b"made-up" not in b"".join(left)


@pytest.mark.parametrize("token", [None, "mistaken", "mistaken\nlines"])
def test_a_missing_or_wrong_token_is_named_and_not_shown(clone, server, token):
    server.token = "right"
    with pytest.raises(ProctorError, match="tokenFrom") as caught:
        clone(token=token)
    assert "mistaken" not in str(caught.value)


def test_passing_faults_are_retried_and_lasting_ones_reported(clone, server):
    server.faults = [503, 500]
    assert clone().revision == server.first
    server.faults = [503] * 3
    with pytest.raises(ProctorError, match="503") as caught:
        clone()
    assert caught.value.reason == "SourceUnavailable"


def test_links_out_of_the_repository_are_left_out(clone, suite, tmp_path):
    for name, target in {
        "in": "a.txt",
        "absolute": tmp_path,
        "relative": "../../..",
        "chain": "absolute",
    }.items():
        (suite / "tasks" / name).symlink_to(target)
    commit(suite)
    assert {path.name for path in clone(path="tasks").folder.iterdir()} == {"a.txt", "in"}


def test_a_git_lfs_pointer_is_not_taken_for_data(clone, suite):
    (suite / ".gitattributes").write_text("*.bin filter=lfs\n")
    (suite / "data.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    commit(suite)
    assert clone(path="tasks").folder.name == "tasks"
    with pytest.raises(ProctorError, match=r"'data\.bin' in Git LFS"):
        clone()


def test_a_submodule_within_the_path_is_named(clone, server, suite, capsys):
    git(suite, "update-index", "--add", "--cacheinfo", f"160000,{server.first},vendor/data")
    git(suite, "commit", "--quiet", "--message=Add a submodule")
    clone(path="tasks")
    assert not capsys.readouterr().out
    clone()
    assert "'vendor/data' empty, a submodule" in capsys.readouterr().out
