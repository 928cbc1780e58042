import json
import math
import random

import numpy
import pytest
from hypothesis import given, settings, strategies
from scipy import stats

from hack.bench.intervals import POPULATIONS, SIZES, coverage
from hack.testbed import catalogs
from hack.testbed.records import export, record, result
from proctor.benchmarks.frontier_engineering import tables
from proctor.cli.study.scores import RunScores
from proctor.cli.study.statistics import beta_quantile, estimate, sign_test, spread
from tests.support.command_line import proctor


def attempted(scores, **suite):
    results = [
        result(task, score, attempt=n) for task, row in scores.items() for n, score in enumerate(row, 1)
    ]
    return record(results, catalogs.catalog(list(scores), **suite), attempts=len(results) // len(scores))


def coin_tosses(tasks, attempts):
    noise = random.Random(1)
    return {f"t{n}": [float(noise.random() < n / tasks) for _ in range(attempts)] for n in range(tasks)}


@pytest.mark.parametrize(("a", "b"), [(0.5, 5), (5.5, 0.01), (1, 1), (20.5, 77), (3e4, 0.5), (4e7, 6e7)])
def test_beta_quantiles_are_scipys(a, b):
    assert beta_quantile(0.975, a, b) == pytest.approx(stats.beta.ppf(0.975, a, b), abs=1e-8)


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (0, 9), (5, 5), (30, 14), (5100, 4900)])
def test_the_sign_test_is_scipys(wins, losses):
    assert sign_test(wins, losses) == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


@pytest.mark.parametrize(("passed", "tasks"), [(1, 5), (7, 20), (20, 97)])
def test_a_pass_rate_has_the_limits_of_two_beta_distributions(passed, tasks):
    found, failed = estimate([100.0] * passed + [0.0] * (tasks - passed), (0, 100)), tasks - passed
    limits = stats.beta.ppf(0.025, passed, failed + 0.5), stats.beta.ppf(0.975, passed + 0.5, failed)
    assert found.interval == pytest.approx([100 * limit for limit in limits])


def test_partial_credit_has_the_limits_of_a_bayesian_bootstrap_that_is_really_drawn():
    values = stats.beta.rvs(4, 1, size=40, random_state=1)
    weights = stats.dirichlet.rvs([1] * 40 + [0.5], 100_000, random_state=1)
    drawn = [numpy.quantile(weights @ [*values, end], mass) for end, mass in ((0, 0.025), (1, 0.975))]
    assert estimate(values.tolist(), (0, 1)).interval == pytest.approx(drawn, abs=0.005)


@settings(deadline=None)
@given(strategies.lists(strategies.floats(-1, 1), min_size=5, max_size=30))
def test_an_interval_holds_its_mean_and_stays_in_range(values):
    found = estimate(values, (-1, 1))
    assert -1 <= found.interval[0] <= found.mean <= found.interval[1] <= 1
    assert found.interval[0] < found.interval[1]


@pytest.mark.parametrize("tasks", SIZES)
@pytest.mark.parametrize("population", POPULATIONS)
def test_intervals_cover_the_truth(population, tasks):
    assert coverage(population, tasks, 300) >= 0.91  # three standard errors below 0.95


def test_attempts_are_clustered_by_task_and_rerun_noise_is_told_apart():
    scores = coin_tosses(30, 3)
    run, rows = RunScores.of(attempted(scores, format="Harbor")), list(scores.values())
    error, means = run.errors["score"], numpy.mean(rows, axis=1)
    assert error.estimate.standard_error == pytest.approx(stats.sem(means))
    assert error.estimate.standard_error > 1.2 * stats.sem(numpy.ravel(rows))
    ratio = 1 + 3 * (error.spread.between_tasks / error.spread.between_reruns) ** 2
    assert ratio == pytest.approx(stats.f_oneway(*rows).statistic)
    assert error.of_rerun == pytest.approx(math.sqrt(numpy.var(rows, axis=1, ddof=1).mean() / 90))
    assert run.status.metrics["passAt3"] == numpy.max(rows, axis=1).mean()
    assert spread([[1.0]] * 9) is None


@pytest.mark.parametrize("format", ["Harbor", "FrontierChallenge", "FrontierEngineering"])
def test_every_error_is_that_of_the_official_metric(format):
    medals = list(tables.thresholds("2026-04").items())[:12]
    scores = coin_tosses(12, 3)
    if format == "FrontierEngineering":
        scores = {task: [least["gold"] * (0.97 + n % 4 / 50)] * 3 for n, (task, least) in enumerate(medals)}
    run = RunScores.of(attempted(scores, format=format, details={"podium": "2026-04"}))
    found = {name: error.estimate.mean for name, error in run.errors.items() if error.estimate}
    assert len(found) >= 2
    assert found == pytest.approx({name: run.status.metrics[name] for name in found})


def test_results_says_why_there_is_no_interval(tmp_path):
    runs = {
        "too few tasks: 4, and it takes 5": attempted(coin_tosses(4, 1)),
        "2 tasks not finished": record([result(f"t{n}", 1.0) for n in range(7)], catalogs.catalog(9)),
        "the tasks share no unit": attempted(coin_tosses(9, 1), format="FrontierEngineering"),
    }
    for cause, run in runs.items():
        export(run, tmp_path / cause)
        assert f"score: no interval ({cause})." in proctor("results", tmp_path / cause).stdout
        assert (
            json.loads(proctor("results", tmp_path / cause, "-o", "json").stdout)["errors"]["score"][
                "interval"
            ]
            is None
        )


def test_rewards_outside_the_usual_range_widen_it():
    error = RunScores.of(attempted({f"t{n}": [n * 10.0 - 5] for n in range(6)}, format="Harbor")).errors[
        "score"
    ]
    assert -5 < error.estimate.interval[0] < 20 < error.estimate.interval[1] < 45
    assert (
        not RunScores.of(attempted({f"t{n}": [1e200 * n] for n in range(6)}, format="Harbor"))
        .errors["score"]
        .estimate
    )
