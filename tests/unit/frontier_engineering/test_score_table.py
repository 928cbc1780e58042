import csv
import json
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from hack.testbed import catalogs, records
from proctor.benchmarks.frontier_engineering.score_table import read_scores, score_table
from proctor.benchmarks.frontier_engineering.scoring import mean
from proctor.benchmarks.frontier_engineering.tables import members
from proctor.cli.main import app
from proctor.errors import UserError

DATA = Path(__file__).parents[2] / "data/frontier-engineering"


def rows(name):
    return list(csv.DictReader((DATA / name).read_text(encoding="utf-8-sig").splitlines()))


def column(folder, podium, name):
    table = folder / "scores.csv"
    lines = [f"{row['Task']},{row[name]}\n" for row in rows(f"raw-scores-{podium}.csv")]
    table.write_text("task,score\n" + "".join(lines))
    return table


def table(folder, content):
    (folder / "scores.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / "scores.csv"


PUBLISHED = [(podium, row) for podium in ("2026-04", "2026-09") for row in rows(f"leaderboard-{podium}.csv")]


@pytest.mark.parametrize("number", range(16))
def test_a_published_medal_row_is_reproduced(tmp_path, number):
    podium, row = PUBLISHED[number]
    board = score_table(column(tmp_path, podium, f"{row['Model']}_best"), "v1", podium)
    assert round(board.metrics["medalScoreV1"], 3) == float(row["Medal_v1"])
    assert round(board.metrics["medalScoreV1Lite"], 3) == float(row["Medal_v1lite"])
    for medal in ("Gold", "Silver", "Bronze"):
        assert board.counts[medal.lower()] == int(row[medal])


@pytest.mark.parametrize(
    ("name", "task_set", "medal_score", "compared", "rank"),
    [
        ("claude-opus-4.6_best", "v1", 0.490213, 40, 4.6625),
        ("claude-opus-4.6_best", "v1_non_gpu", 0.461915, 40, 4.6625),
        ("claude-opus-4.6_best", "v1_filtered", 0.412340, 34, 4.426471),
        ("claude-opus-4.6_best", "v1_lite", 0.501, 10, 4.3),
        ("Baseline", "v1", 0.028511, 40, 11.5625),
        ("Baseline", "v1_lite", 0, 10, 11.65),
    ],
)
def test_each_set_gives_its_medal_score_and_rank(tmp_path, name, task_set, medal_score, compared, rank):
    board = score_table(column(tmp_path, "2026-04", name), task_set, "2026-04")
    assert board.metrics["medalScore"] == pytest.approx(medal_score, abs=5e-7)
    assert board.metrics["averageRank"] == pytest.approx(rank, abs=5e-7)
    assert board.counts["ranked"] == compared
    assert set(board.metric_labels.values()) == {"official"}


def test_the_command_prints_the_metrics_of_a_status(tmp_path):
    scores = str(column(tmp_path, "2026-04", "gpt-5.4_best"))
    arguments = ["score", "frontier-engineering", scores, "--set", "V1", "-o", "json"]
    metrics = json.loads(CliRunner().invoke(app, [*arguments, "--podium", "2026-04"]).stdout)
    assert list(metrics) == ["score", "medalScore", "medalScoreV1", "medalScoreV1Lite", "averageRank"]
    assert round(metrics["medalScore"], 3) == 0.596

    without = CliRunner().invoke(app, arguments)
    assert list(json.loads(without.stdout)) == ["score", "averageRank"]
    assert "--podium" in without.stderr


@pytest.mark.parametrize("row", ["", "StructuralOptimization_ISCSO2015,\n"])
def test_a_missing_score_is_not_a_zero_that_would_win_gold(tmp_path, row):
    lines = column(tmp_path, "2026-04", "Baseline").read_text().splitlines(keepends=True)
    content = "".join(row if "ISCSO2015" in line else line for line in lines)
    board = score_table(table(tmp_path, content), "v1", "2026-04")
    assert "medalScoreV1" not in board.metrics
    assert board.metric_labels["medalScoreV1Lite"] == "official"
    assert "StructuralOptimization/ISCSO2015" in board.notes[0]


@pytest.mark.parametrize(
    "content",
    [
        "JobShop/abz,80.5\nengdesign,-1\n",
        "score,task\n80.5,JobShop/abz\n-1,engdesign\n",
        "\ufeffTask,Score\r\nJobShop/abz,80.5\r\n\r\n,\r\nengdesign,-1",
        "My run\n\ntask;score\nJobShop_abz;80.5\nEngDesign;\N{MINUS SIGN}1\n",
        '"task"\t"score"\r"jobshop/ABZ"\t" 8.05e1 "\r"engdesign"\t"-1.0"\r',
        'Task,Score,Remarks\nJobShop/abz,80.5,"second try, 3 h"\nengdesign,-1,\n',
        "No.,Task,Baseline,Score\n1,JobShop/abz,70.1,80.5\n2,engdesign,0.5,-1.0\n",
        "JobShop/abz,good,80.5\nengdesign,,-1\n",
        "Aufgabe;Punkte;Bemerkung\nJobShop/abz;80,5;gut, schnell\nengdesign;-1,000;\n",
        'JobShop/abz,"80,5"\nengdesign,-1\n',
        "# note\n,task,score,,\n, JobShop/abz , 80.5,,\n,engdesign,-1,,\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read_scores(table(tmp_path, content)) == {"JobShop/abz": 80.5, "engdesign": -1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("JobShop/abc,1\n", "line 1.*did you mean JobShop/abz"),
        ("JobShop/abc,\nJobShop/ta,1\n", "line 1.*did you mean"),
        ("JobShop/abz,1\nJobShop_abz,2\n", "line 2: JobShop/abz is there twice"),
        ("JobShop/abz;1,234\n", "'1,234' may mark decimals or thousands"),
        ("JobShop/abz;1,5\nengdesign;2.5\n", "is not a score"),
        ("JobShop/abz,1,234.5\n", "2 columns that could be the scores"),
        ("task,score,remarks\nJobShop/abz,80,5\n", "line 2: '80,5' may be one number"),
        ("task,score,time\nJobShop/abz,,12.5\n", "no scores in its column score"),
        ("JobShop/abz,nan\n", "'nan' is not a score"),
        ("task,score\n", "has no scores"),
        ("JobShop/abz,1\n".encode("utf-16"), "UTF-8"),
        pytest.param("\n" * (2 << 20), "1 MiB", id="large"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_scores(table(tmp_path, content))


@pytest.mark.parametrize(
    "cell", ["-77.813.242,9", "-77\u202f813\u202f242,9", "-77,813,242.9", "-7,78132429E+07"]
)
def test_thousands_may_be_grouped(tmp_path, cell):
    assert read_scores(table(tmp_path, f"task;score\nengdesign;{cell}\n")) == {"engdesign": -77813242.9}


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from(["JobShop/abz", "engdesign", "1e308", "-2", *',;\t"\n\r\0']) | st.text()))
def test_any_text_is_scored_or_refused(tmp_path_factory, pieces):
    file = table(tmp_path_factory.getbasetemp(), "".join(pieces))
    try:
        metrics = score_table(file, "v1", "2026-09").metrics
    except UserError:
        return
    assert abs(metrics["score"]) <= sys.float_info.max


def test_the_mean_of_huge_scores_is_finite():
    assert mean([1.5e308] * 3) == pytest.approx(1.5e308)


def test_an_exported_task_without_a_score_is_not_taken_for_an_invalid_program(tmp_path):
    lost, *others = members("v1_lite")
    results = [records.result(task, 1.0) for task in others]
    results.append(records.result(lost, outcome="InfrastructureFailed", reason="Disrupted"))
    catalog = catalogs.catalog(
        members("v1_lite"), format="FrontierEngineering", details={"podium": "2026-09"}
    )
    records.export(records.record(results, catalog), tmp_path / "out")
    board = score_table(tmp_path / "out/scores.csv", "v1_lite", "2026-09")
    assert (board.counts["evaluated"], board.metric_labels["medalScore"]) == (9, "unavailable")
