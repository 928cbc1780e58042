"""Finding each attempt's work in `agent.submissions`, and putting it in place."""

import tarfile

import pytest

from hack.testbed import catalogs
from hack.testbed.checkouts import VOLUME, Bench, write_task
from hack.testbed.suites import write_files
from proctor.agents import adapter
from proctor.api.fetch import FetchPlan
from proctor.errors import ProctorError
from proctor.steps.fetch import copy_submissions
from proctor.storage.layout import ready_made_file
from proctor.storage.store import Store

TASKS = ["JobShop/abz", "engdesign"]


@pytest.fixture
def fetch(tmp_path):
    def fetch(files, tasks=TASKS, attempts=1, **selection):
        """The folders that were ignored, and the files of each attempt."""
        write_files(tmp_path / "work", files)
        plan = FetchPlan(source=VOLUME, tasks=selection, attempts=attempts, storage=VOLUME, folder="copy")
        store, found = Store.in_folder(tmp_path / "store"), {}
        ignored = copy_submissions(tmp_path / "work", catalogs.catalog(tasks), plan, store)
        for key in ((task, attempt) for task in tasks for attempt in range(1, attempts + 1)):
            if (file := tmp_path / "store" / ready_made_file("copy", *key)).exists():
                with tarfile.open(file) as archive:
                    found[key] = [member.name for member in archive if member.isfile()]
        return ignored, found

    return fetch


@pytest.mark.parametrize("folder", ["JobShop/abz", "JobShop_abz", "jobshop__ABZ", "JobShop_abz__x7Kq2"])
def test_a_folder_is_found_however_its_tasks_name_is_spelt(fetch, folder):
    clutter = {f"{folder}/.DS_Store": "", "__MACOSX/x": "", "README.md": ""}
    files = {f"{folder}/a.py": "", "EngDesign/b.py": "", "JobShop/abc/c.py": ""}
    assert fetch(files | clutter) == (
        "JobShop/abc",
        {("JobShop/abz", 1): ["a.py"], ("engdesign", 1): ["b.py"]},
    )


def test_tasks_with_nearly_equal_names_each_get_their_own(fetch):
    tasks = ["a_b", "a/b", "A_b", "a_b__2"]
    found = fetch({f"{task}/{number}": "" for number, task in enumerate(tasks)}, tasks)[1]
    assert found == {(task, 1): [str(number)] for number, task in enumerate(tasks)}


def test_trials_are_attempts_and_none_is_picked_among_them(fetch):
    files = {f"engdesign__{n}/{name}": "" for n in (1, 2, 10) for name in ("result.json", f"artifacts/{n}")}
    assert list(fetch(files, attempts=3)[1].values()) == [["1"], ["2"], ["10"]]
    with pytest.raises(ProctorError, match="has 3 folders for engdesign; set attempts to that"):
        fetch(files, attempts=2)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"glm-5/engdesign/a.py": ""}, "no folder for any selected task, such as JobShop/abz; it has glm-5"),
        ({"engdesign/task.toml": "", "engdesign/tests/key": ""}, "is the task itself"),
        ({"engdesign/large": bytes(65 << 20)}, "disk of 64 MiB"),
    ],
    ids=["a level too high", "the answers", "too large"],
)
def test_a_source_that_cannot_be_meant_is_refused(fetch, files, message):
    with pytest.raises(ProctorError, match=message):
        fetch(files)


@pytest.mark.parametrize("link", ["engdesign/key", "JobShop_abz"])
def test_a_link_that_leads_out_is_neither_followed_nor_dropped(fetch, tmp_path, link):
    write_files(tmp_path, {"answers/key": "", "work/engdesign/a.py": ""})
    (tmp_path / "work" / link).symlink_to(tmp_path / "answers")
    with pytest.raises(ProctorError, match=f"has the link {link};"):
        fetch({})


@pytest.mark.parametrize(
    ("files", "taken"),
    [
        (["best_program.py", "notes.md"], "best_program.py"),
        (["init.py", "helper.py"], "init.py"),
        (["one.py", "two.py"], None),
        (["program.c"], None),
    ],
)
def test_the_program_is_the_one_file_that_can_be_meant(fetch, tmp_path, monkeypatch, files, taken):
    write_task((bench := Bench(tmp_path, monkeypatch)).checkout)
    fetch({f"Demo_task/{name}": name for name in files}, ["Demo/task"])
    plan, pod, setup = bench.solve(agent={"submissions": VOLUME}, readyMade="copy")
    if taken:
        adapter(plan.agent).stage(plan, *plan.phases, pod, bench.store, setup)
        assert (pod.submission / "init.py").read_text() == taken
    else:
        with pytest.raises(ProctorError, match=r"needs init\.py, or else just one \.py file"):
            adapter(plan.agent).stage(plan, *plan.phases, pod, bench.store, setup)
