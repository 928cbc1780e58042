import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hack.testbed.suites import write_files
from proctor.benchmarks.task_folder.config import read_config
from proctor.benchmarks.task_folder.instruction import read_instruction
from proctor.benchmarks.task_folder.variables import fill
from proctor.errors import ProctorError


def config_of(folder, text):
    write_files(folder, {"task.toml": text})
    return read_config(folder)


def test_old_spellings_a_uid_and_a_windows_editor_are_understood(tmp_path):
    text = (
        '\ufeffnew = 1\r\n[agent]\r\nuser = 1000\r\n[environment]\r\nmemory = "1.5g"\r\nstorage = "2048K"\r\n'
    )
    config = config_of(tmp_path, text)
    assert (config.agent.user, config.environment.memory_mb, config.environment.storage_mb) == (
        "1000",
        1536,
        2,
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[environment]\nmemory = '2Gi'", "ends in G, M or K"),
        ("[environment]\nmemory = '2G'\nmemory_mb = 1", "disagree"),
        ("[environment]\ncpus = 0", r"environment\.cpus"),
        ("[environment]\nworkdir = 'app'", r"environment\.workdir"),
        ("[agent]\ntimeout_sec = inf", r"agent\.timeout_sec"),
        ("agent = 5", "agent"),
        ("\n[agent", "task.toml: it is not valid TOML"),
        ("a = " + "[" * 5000, "task.toml"),
        ("a = 1".encode("utf-16"), "save the file as UTF-8"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_faulty_file_is_refused_with_the_field(text, cause, tmp_path):
    with pytest.raises(ProctorError, match=cause):
        config_of(tmp_path, text)


FIELDS = st.sampled_from(["cpus", "memory", "memory_mb", "storage", "storage_mb", "gpus", "env", "workdir"])
VALUES = st.integers() | st.floats() | st.text("019.GMk/", max_size=5) | st.booleans() | st.just([])


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.dictionaries(FIELDS, VALUES, max_size=3))
def test_any_table_is_refused_or_gives_a_pod_real_limits(tmp_path_factory, table):
    text = "[environment]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
    with contextlib.suppress(ProctorError):
        resources = config_of(tmp_path_factory.mktemp("task"), text).environment.resources
        assert min(resources.cpu * 1000, resources.memory_mi, resources.storage_mi, resources.gpus + 1) >= 1


@pytest.mark.parametrize(
    ("text", "instruction"),
    [
        ("\ufeff# CANARY 1\r\n<!-- a canary -->\r\n\r\n# Title\r\n", "# Title\n"),
        ("# Title\n# canary\n", "# Title\n# canary\n"),
        ("Count each canary.\n", "Count each canary.\n"),
    ],
)
def test_only_leading_canary_comments_are_removed(text, instruction, tmp_path):
    write_files(tmp_path, {"instruction.md": text})
    assert read_instruction(tmp_path) == instruction


def test_only_a_whole_value_is_a_template_and_an_empty_value_beats_the_default():
    table = {"A": "${X}", "B": "a ${X}", "C": "${EMPTY:-d}", "D": "${UNSET:-}", "E": "${UNSET}"}
    assert fill(table, {"X": "1", "EMPTY": ""}) == {"A": "1", "B": "a ${X}", "C": "", "D": ""}
