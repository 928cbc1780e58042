import re

from hypothesis import example, given, settings
from hypothesis import strategies as st

from proctor.storage.layout import attempt_folder, file_name


def test_a_plain_id_is_its_own_folder():
    assert attempt_folder("uid", "task_001.a-b", 2) == "runs/uid/task_001.a-b/attempt-2"


@settings(derandomize=True, database=None, deadline=None)
@given(st.text(min_size=1, max_size=300))
@example("..")
@example("a/../b")
@example("é")
def test_any_id_gives_one_plain_name_that_is_no_option(task_id):
    assert re.fullmatch(r"\w[\w.-]{0,119}", file_name(task_id), re.ASCII)


def test_ids_that_read_alike_get_different_names():
    ids = ["a/b", "a b", "a_b", "a//b", ".a_b", "x" * 100, "x" * 101, "x" * 102]
    assert len({file_name(task_id) for task_id in ids}) == len(ids)
