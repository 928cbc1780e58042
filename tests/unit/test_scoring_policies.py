"""A run is scored by the policy that it is bound to, so what a policy's name gives must never change."""

import pytest

from hack.testbed.catalogs import catalog
from proctor import benchmarks
from proctor.api.formats import Format
from proctor.api.report import Outcome
from proctor.benchmarks.frontier_engineering import tables
from proctor.benchmarks.interface import Graded

SCORES = [[1, 0.9991], [0.999, 0], [1e6, 75.5], [None, 1]]
# To change a rule, add a policy under a new name, and keep the old one for the runs that are bound to it.
EVOLVED = {"score": 166679.74968333333, "averageRank": 22 / 3}
MEDALS = EVOLVED | {"medalScore": 1 / 47, "medalScoreV1": 1 / 47, "medalScoreV1Lite": 0.1}
EXPECTED = {
    "score-gt-0.999": {"score": 199.9 / 3, "passRatePercent": 100 / 3}
    | {"scoreAttempt2": 199.91 / 3, "passRatePercentAttempt2": 200 / 3},
    "harbor-mean-reward": {"score": 0.66635},
    "agentcompass-1.0.1": EVOLVED,
    "agentcompass-1.0.1-podium-2026-04": MEDALS,
    "agentcompass-1.0.1-podium-2026-09": MEDALS,
}


def test_every_policy_is_listed():
    assert {name for each in Format for name in benchmarks.aggregator(each).POLICIES} == EXPECTED.keys()


@pytest.mark.parametrize(
    ("format", "name"), [(f, name) for f in Format for name in benchmarks.aggregator(f).POLICIES]
)
def test_a_policy_gives_what_it_always_gave(bound_run, format, name):
    ids, podium = tables.members(tables.LITE_SET)[:4], name.partition("-podium-")[2]
    scores = SCORES[:3] if format is Format.FRONTIER_ENGINEERING else [*SCORES[:2], SCORES[3]]
    results = {
        task: [
            Graded(Outcome.SCORED, each, "Graded")
            if each is not None
            else Graded(Outcome.VERIFIER_FAILED, None, "NoReward")
            for each in pair
        ]
        for task, pair in zip(ids, scores, strict=False)
    }
    suite = catalog(list(results), details={"podium": podium} if podium else {})
    board = benchmarks.aggregator(format).POLICIES[name](suite, bound_run(attempts=2).spec, results)
    assert board.metrics == pytest.approx(EXPECTED[name])
