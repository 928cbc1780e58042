from dataclasses import replace
from datetime import UTC, datetime

import pytest

from hack.testbed.records import record, result
from proctor.api.run import Ancestor
from proctor.api.stored_record import Heading, StoredRun
from proctor.cli.prune import judge
from proctor.errors import UserError


def stored(name, *lineage, namespace="evals", phase="Succeeded"):
    heading = Heading(
        name=name,
        namespace=namespace,
        phase=phase,
        lineage=[f"{each}-uid" for each in lineage],
        saved_at=datetime.now(UTC),
    )
    return StoredRun(uid=f"{name}-uid", heading=heading)


def live(name, *lineage):
    run = record([result("a", 1.0)]).run
    binding = run.binding.but(lineage=[Ancestor(name=each, uid=f"{each}-uid") for each in lineage])
    return replace(
        run, owner=replace(run.owner, name=name, uid=f"{name}-uid"), status=run.status.but(binding=binding)
    )


def going(runs, existing=(), names=()):
    return [entry.stored.uid for entry in judge(runs, existing, "evals", names) if not entry.kept_for]


def test_what_a_run_needs_stays_whether_that_run_is_in_the_cluster_or_only_in_the_storage():
    runs = [stored("a"), stored("b", "a"), stored("c", "b", "a"), stored("other")]
    assert going(runs, [live("c", "b", "a")]) == ["other-uid"]
    assert going(runs, [live("new", "a")], ["a"]) == []
    assert going(runs, names=["a", "b"]) == []
    assert going(runs, names=["b", "c"]) == ["b-uid", "c-uid"]
    assert len(going(runs)) == 4


def test_what_may_be_somebody_elses_goes_only_by_its_uid_or_not_at_all():
    runs = [stored("theirs", namespace="team"), stored("busy", phase="Running"), StoredRun(uid="old-uid")]
    assert going(runs) == going(runs, names=["theirs", "busy"]) == []
    assert going(runs, names=[run.uid for run in runs]) == ["busy-uid", "old-uid"]


def test_a_run_in_the_cluster_stays_even_if_it_is_named_and_a_typo_is_refused():
    assert going([stored("a")], [live("a")], ["a-uid"]) == []
    with pytest.raises(UserError, match="no run b"):
        going([stored("a")], names=["a", "b"])
