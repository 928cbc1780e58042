import pytest

from hack.testbed.checkouts import index_checkout, write_task
from proctor.api.report import Outcome
from proctor.api.run import RunSpec
from proctor.benchmarks.frontier_engineering.aggregate import aggregate
from proctor.benchmarks.interface import Graded

PIN = "7c61ef642099c0f9024c5d3c5815fff411a35c7f"
MALLOC = "ComputerSystems/MallocLab"  # on the lite set, with thresholds of 96, 86 and 57
TRUSS = "StructuralOptimization/ISCSO2015"
OFF_PODIUM = "StructuralOptimization/PyMOTOSIMPCompliance"
MODEL = {"name": "m", "baseURL": "http://model/v1"}


@pytest.fixture
def board(bench):
    write_task(bench.checkout, MALLOC)

    def graded(attempt):
        if isinstance(attempt, Outcome):
            return Graded(attempt, None, "Any")
        return Graded(Outcome.SCORED, attempt, "Verified") if isinstance(attempt, int | float) else attempt

    def board(results, revision=PIN, podium=None, **run):
        catalog = index_checkout(bench.checkout, bench.store, revision, podium=podium)
        spec = RunSpec.model_validate({"benchmarkRef": {"name": "b"}, "agent": {"openEvolve": {}}} | run)
        return aggregate(catalog, spec, {task: list(map(graded, each)) for task, each in results.items()})

    return board


def test_a_one_task_run_is_official_over_the_full_denominators(board):
    result = board({MALLOC: [86]})
    assert result.metrics["medalScoreV1"] == result.metrics["medalScore"] == 0.67 / 47
    assert result.metrics["medalScoreV1Lite"] == 0.067
    assert set(result.metric_labels.values()) == {"official"}
    assert result.final


def test_the_lite_set_leads_with_the_lite_medal_score(board):
    assert board({MALLOC: [96]}, tasks={"set": " V1_Lite"}).metrics["medalScore"] == 0.1


def test_scores_are_not_rounded_towards_a_threshold(board):
    assert board({MALLOC: [95.99999999]}).counts["gold"] == 0


def test_attempts_are_averaged_before_they_meet_the_podium(board):
    result = board({MALLOC: [100, 20]}, attempts=2)
    assert (result.metrics["score"], result.counts["gold"], result.counts["bronze"]) == (60, 0, 1)


def test_the_raw_score_weighs_tasks_and_not_categories(board):
    result = board({MALLOC: [9], TRUSS: [-1], OFF_PODIUM: [-2]})
    assert result.metrics["score"] == 2
    assert result.categories == {"ComputerSystems": 9, "StructuralOptimization": -1.5}


@pytest.mark.parametrize("outcome", [Outcome.VERIFIER_FAILED, Outcome.AGENT_FAILED])
def test_one_attempt_without_a_score_leaves_its_task_without_a_value(board, outcome):
    result = board({MALLOC: [96, 96], TRUSS: [-1, outcome]})
    assert result.metrics["score"] == 96
    assert result.metric_labels["medalScoreV1"] == "unavailable"
    assert result.metric_labels["score"] == result.metric_labels["medalScoreV1Lite"] == "official"
    assert (result.counts["unavailable"], result.final) == (1, False)


@pytest.mark.parametrize(
    ("attempt", "state"),
    [
        (Outcome.INFRASTRUCTURE_FAILED, "invalidated"),
        (Graded(Outcome.AGENT_FAILED, None, "HarnessFailed"), "invalidated"),
        (Outcome.CANCELLED, "unfinished"),
        (None, "unfinished"),
    ],
)
def test_a_fatal_or_unfinished_task_makes_every_metric_a_reference(board, attempt, state):
    result = board({MALLOC: [96], OFF_PODIUM: [attempt]})
    assert set(result.metric_labels.values()) == {"reference"}
    assert (result.counts[state], result.final) == (1, False)
    assert OFF_PODIUM in result.notes[0]


def test_a_run_with_no_results_has_no_metrics(board):
    assert board({MALLOC: [None]}).metrics == {}


def test_an_unknown_revision_has_medals_only_with_a_stated_podium(board):
    unknown = board({MALLOC: [85]}, revision="f" * 40)
    assert list(unknown.metrics) == ["score", "averageRank"]
    assert unknown.final
    assert any("f" * 40 in note and "podium" in note for note in unknown.notes)

    stated = board({MALLOC: [85]}, revision="f" * 40, podium="2026-09")
    assert stated.counts["gold"] == 1
    assert stated.metric_labels["averageRank"] == "reference"


def test_the_notes_say_where_the_settings_differ_from_the_podium(board):
    default = board({MALLOC: [1]}, model=MODEL)
    assert default.notes[-1] == "Unlike the runs behind the podium, this one has max_tokens 4096 (not 32768)."
    assert not default.departures

    alike = MODEL | {"parameters": {"max_tokens": 32768}}
    assert not any("Unlike" in note for note in board({MALLOC: [1]}, model=alike).notes)

    short = board({MALLOC: [1]}, model=alike, agent={"openEvolve": {"iterations": 5}})
    assert "iterations 5 (not 100)" in short.notes[-1]
    assert "iterations 5 (not 100)" in short.departures[0].message
