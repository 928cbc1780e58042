import os
import socket

import pytest

from proctor.storage.untrusted import (
    MAX_DEPTH,
    LimitError,
    Limits,
    copy_entries,
    copy_what_fits,
    read_file,
    walk,
)

ROOMY = Limits(bytes=1000, entries=100)


@pytest.fixture
def root(tmp_path):
    """A task's folder with one honest file, and every other kind of thing."""
    root = tmp_path / "root"
    (root / "folder").mkdir(parents=True)
    (root / "folder/file").write_text("honest")
    (tmp_path / "secret").write_text("secret")
    for name, target in {"link": "../secret", "up": "..", "inner": "folder", "loop": "loop"}.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    return root


def test_a_walk_lists_links_and_pipes_and_enters_none(root):
    kinds = {entry.name: (entry.is_folder, entry.is_file) for entry in walk(root, 7)}
    others = dict.fromkeys(["link", "up", "inner", "loop", "pipe"], (False, False))
    assert kinds == others | {"folder": (True, False), "folder/file": (False, True)}


def test_a_wide_tree_is_refused(root):
    with pytest.raises(LimitError, match="more than 6 files"):
        list(walk(root, 6))


@pytest.mark.parametrize("parts", [["d"] * (MAX_DEPTH + 1), ["d" * 255] * 9])
def test_a_deep_tree_is_refused(tmp_path, parts):
    tmp_path.joinpath(*parts).mkdir(parents=True)
    with pytest.raises(LimitError, match="deep"):
        list(walk(tmp_path, 1000))


def test_many_long_paths_are_refused_before_they_fill_the_memory(tmp_path):
    folder = tmp_path.joinpath(*["d" * 255] * 7)
    folder.mkdir(parents=True)
    for number in range(500):
        (folder / str(number)).touch()
    with pytest.raises(LimitError, match="paths together"):
        list(walk(tmp_path, 1000))


@pytest.mark.parametrize(
    "name",
    [
        "link",
        "up/secret",
        "inner/file",
        "loop",
        "pipe",
        "folder",
        "none",
        "folder/file/x",
        "../secret",
        "x" * 300,
    ],
)
def test_only_a_regular_file_with_no_link_on_the_way_is_read(root, name):
    assert read_file(root, name, 100) is None


def test_a_long_chain_of_links_is_not_followed(tmp_path):
    for number in range(1500):
        (tmp_path / str(number)).symlink_to(str(number + 1))
    assert read_file(tmp_path, "0", 100) is None


def test_a_file_is_read_up_to_its_limit(root):
    assert read_file(root, "folder/file", 6) == b"honest"
    with pytest.raises(LimitError, match="folder/file is larger than 5 bytes"):
        read_file(root, "folder/file", 5)


def test_a_copy_has_only_regular_files_and_names_the_rest(root, tmp_path, monkeypatch):
    monkeypatch.chdir(root)
    with socket.socket(socket.AF_UNIX) as unix:
        unix.bind("socket")
    losses = copy_what_fits(root, tmp_path / "copy", ROOMY, 100)
    assert [entry.name for entry in walk(tmp_path / "copy", 100)] == ["folder", "folder/file"]
    assert [loss.split("'")[1] for loss in losses] == ["inner", "link", "loop", "pipe", "socket", "up"]


def test_sparse_files_are_cut_to_each_limit(tmp_path):
    (tmp_path / "root").mkdir()
    for name in "abc":
        with (tmp_path / "root" / name).open("wb") as file:
            file.truncate(1 << 40)
    losses = copy_what_fits(tmp_path / "root", tmp_path / "copy", ROOMY, max_file_bytes=600)
    assert [entry.size for entry in walk(tmp_path / "copy", 3)] == [600, 400, 0]
    assert len(losses) == 3


def test_one_crowded_folder_does_not_cost_the_files_beside_it(tmp_path):
    for name in ("root/agent", "root/verifier"):
        (tmp_path / name).mkdir(parents=True)
    for number in range(200):
        (tmp_path / f"root/agent/{number}").touch()
    (tmp_path / "root/verifier/reward.txt").write_text("1")
    losses = copy_what_fits(tmp_path / "root", tmp_path / "copy", ROOMY, 100)
    assert (tmp_path / "copy/verifier/reward.txt").read_text() == "1"
    assert losses == ["the rest: there are more than 100 files and folders"]


def test_large_logs_do_not_cut_the_reward_that_is_listed_after_them(tmp_path):
    for name, text in {"agent/a": "x" * 500, "agent/b": "x" * 498, "verifier/reward.txt": "0.95"}.items():
        (tmp_path / "root" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "root" / name).write_text(text)
    losses = copy_what_fits(tmp_path / "root", tmp_path / "copy", ROOMY, 500)
    assert (tmp_path / "copy/verifier/reward.txt").read_text() == "0.95"
    assert losses == ["'agent/a': cut from 500 to 498 bytes"]


def test_what_is_swapped_between_listing_and_copying_is_left_out(tmp_path):
    work = tmp_path / "work"
    for name in ("work/kept", "work/link", "work/pipe", "work/gone", "work/folder/key", "secrets/key"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("text")
    entries = list(walk(work, 100))
    for name in ("link", "pipe", "gone", "folder"):
        (work / name).rename(tmp_path / name)
    (work / "link").symlink_to(tmp_path / "secrets/key")
    (work / "folder").symlink_to(tmp_path / "secrets")
    os.mkfifo(work / "pipe")
    (work / "kept").write_text("text that has grown")
    copy_entries(work, entries, tmp_path / "copy")
    assert {entry.name: entry.size for entry in walk(tmp_path / "copy", 100) if entry.is_file} == {"kept": 4}


def test_a_folder_that_becomes_a_link_during_a_walk_is_not_entered(tmp_path):
    (tmp_path / "work/folder").mkdir(parents=True)
    entries = walk(tmp_path / "work", 100)
    next(entries).path.rmdir()
    (tmp_path / "work/folder").symlink_to(tmp_path)
    assert list(entries) == []
