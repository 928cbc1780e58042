from hack.testbed.catalogs import catalog
from proctor.api.result import ResultSpec
from proctor.controller.run.decide import decide
from proctor.controller.run.status import status_of
from tests.support.runs import NOW, observed, state_of


def test_a_sum_past_the_largest_float_ends_the_run_with_a_reason(bound_run):
    state = state_of(bound_run(), catalog(2))
    for task in ("t0", "t1"):
        state.add(ResultSpec(task=task, attempt=1, outcome="Scored", reason="Graded", score=1e308))
    status = status_of(state, decide(state, observed()), NOW)
    assert (status.phase, status.final, status.metrics) == ("Failed", False, {})
    assert "too large" in status.conditions[0].message
