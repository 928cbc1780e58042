import json
import shutil

import pytest

from hack.testbed.suites import DATA, write_files
from tests.support.command_line import proctor
from tests.support.frontier_pod import files_in

CASES = [
    pytest.param(file.parent, name, case, id=f"{file.parent.name}-{name}")
    for file in sorted(DATA.glob("summary/*/cases.json"))
    for name, case in json.loads(file.read_bytes()).items()
]


@pytest.mark.parametrize(("vector", "name", "case"), CASES)
def test_summaries_and_refusals_equal_upstreams(vector, name, case, tmp_path):
    job = shutil.copytree(vector / "job", tmp_path / "job")
    result = proctor("summarize", job, *case["args"])
    assert result.returncode == case["exit_code"]
    assert case.get("error", "") in result.stderr
    wanted = files_in(vector / "expected" / name)
    if wanted:
        theirs = json.loads(wanted["summary.json"])["job_dir"]
        wanted["summary.json"] = wanted["summary.json"].replace(theirs.encode(), bytes(job))
    assert files_in(job) == files_in(vector / "job") | wanted


def test_a_refusal_keeps_an_earlier_summary(tmp_path):
    proctor("summarize", tmp_path)
    before = files_in(tmp_path)
    assert proctor("summarize", tmp_path, "--expected-total", "0").returncode == 2
    assert files_in(tmp_path) == before != {}


def test_what_crashes_upstream_is_a_row_without_a_verdict(tmp_path):
    write_files(
        tmp_path, {"t/config.json": '{"task": 5, "agent": []}', "t/verifier/reward.json": b"\xff\xfe"}
    )
    assert proctor("summarize", tmp_path).returncode == 0
    (row,) = json.loads((tmp_path / "summary.json").read_text())["rows"]
    assert (row["task_id"], row["agent"], row["error"][:14]) == ("t", None, "no reward.json")


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    write_files(tmp_path, {"t/config.json": json.dumps({"agent": {"name": "=1+1", "model_name": "\ud800"}})})
    proctor("summarize", tmp_path)
    assert "t,t,'=1+1,\\ud800," in (tmp_path / "summary.csv").read_text()


def test_a_missing_folder_is_not_an_empty_job(tmp_path):
    assert "is not a folder" in proctor("summarize", tmp_path / "typo").stderr
