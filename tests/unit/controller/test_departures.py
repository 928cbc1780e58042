from dataclasses import replace

from hack.testbed.catalogs import catalog
from proctor.api.run import TaskCounts
from proctor.controller.run.departures import departures
from tests.support.runs import state_of


def resumed(run, settings, **status):
    """The run, once an operator with these settings has taken it up and written its status."""
    run = replace(run, status=run.status.model_copy(update=status))
    found = departures(run, catalog(1), state_of(run, catalog(1)).results, settings)
    return replace(run, status=run.status.model_copy(update={"departures": found}))


def test_each_new_image_is_listed_once_and_stays_listed_after_a_rollback(bound_run, chart_settings):
    run, listed = bound_run(), []
    for image in ("proctor:1", "proctor:2", "proctor:2", "proctor:3", "proctor:1"):
        run = resumed(run, chart_settings.model_copy(update={"step_image": image}))
        listed.append(len(run.status.departures))
    assert listed == [0, 1, 1, 2, 2]
    assert {(each.type, each.message.partition(": ")[2]) for each in run.status.departures} == {
        ("Upgrade", "later Jobs use proctor:2, not proctor:1"),
        ("Upgrade", "later Jobs use proctor:3, not proctor:1"),
    }


def test_a_deleted_result_stays_on_record_once_it_has_been_made_again(bound_run, chart_settings):
    run = resumed(bound_run(), chart_settings, tasks=TaskCounts(total=1, scored=1))
    run = resumed(run, chart_settings, tasks=TaskCounts(total=1, running=1))
    assert [each.type for each in run.status.departures] == ["ResultDeleted"]
