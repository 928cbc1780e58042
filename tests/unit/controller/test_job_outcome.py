from datetime import UTC, datetime, timedelta

import pytest

from proctor.api.report import Report, Stage
from proctor.controller.helper_jobs import was_lost
from proctor.controller.observed_state import ObservedState
from proctor.controller.run.job_outcome import job_outcome
from proctor.kube.jobs import Job
from proctor.kube.pods import Container, Interruption, Pod

NOW = datetime(2026, 1, 1, tzinfo=UTC)
DRAINED = {"interruption": Interruption(NOW, "drained")}
INFRASTRUCTURE = "InfrastructureFailed"


def ended(exit_code=0, reason="", message=""):
    return Container(NOW, NOW, exit_code, reason, message)


def pod(task=None, phase="Failed", said='{"reason": "AgentCrashed"}', **fields):
    containers = {"preflight": ended(), "collect": ended(message=said), "task": task or Container()}
    return Pod("pod", "pod-uid", "job-uid", NOW, phase=phase, containers=containers, **fields)


def judged(*pods, stage=Stage.SOLVE, **job):
    observed = ObservedState(NOW, pods={"job-uid": pods})
    report = job_outcome(Job("job", "job-uid", NOW, **job), stage, observed, timedelta(minutes=30))
    return report and (report.outcome, report.reason)


@pytest.mark.parametrize(("stage", "reason"), [(ended(), "DiskLimitExceeded"), (ended(137), "StartFailed")])
def test_with_no_preflight_a_full_disk_is_the_tasks_doing_once_stage_has_passed(stage, reason):
    evicted = Pod("pod", "uid", "job-uid", NOW, phase="Failed", reason="Evicted", containers={"stage": stage})
    assert judged(evicted)[1] == reason


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        (pod(Container(NOW), phase="Running"), None),
        (pod(ended(143)), (None, "AgentCrashed")),
        (pod(ended(143), reason="DeadlineExceeded"), (None, "AgentCrashed")),
        (pod(ended(143), **DRAINED), (INFRASTRUCTURE, "Disrupted")),
        (pod(ended(0), **DRAINED), (None, "AgentCrashed")),
        (pod(ended(137, "OOMKilled"), **DRAINED), (None, "AgentOutOfMemory")),
        # The agent had outlived a child's death, and was at work when the drain came.
        (pod(ended(143, "OOMKilled"), **DRAINED), (INFRASTRUCTURE, "Disrupted")),
        (pod(ended(0, "OOMKilled"), said='{"reason": "AgentFinished"}'), (None, "AgentFinished")),
        (pod(ended(137), reason="Evicted"), ("AgentFailed", "DiskLimitExceeded")),
        (pod(ended(137), reason="Evicted", **DRAINED), (INFRASTRUCTURE, "Disrupted")),
        (pod(ended(128, "StartError")), (INFRASTRUCTURE, "StartFailed")),
        # Common after a reboot, until the device plugin is back. So the node is not ruled out.
        (pod(reason="UnexpectedAdmissionError"), (INFRASTRUCTURE, "StartFailed")),
        (pod(ended(0), said='{"version": 2, "reason": "Later"}'), (None, "ReportLost")),
        (
            pod(ended(0), said='{"reason": "AgentFinished", "unstored": "full"}'),
            (INFRASTRUCTURE, "StorageUnavailable"),
        ),
        (
            pod(ended(0), said='{"outcome": "Scored", "reason": "Graded", "unstored": "full"}'),
            ("Scored", "Graded"),
        ),
        (pod(Container(NOW), phase="Running", delete_by=NOW + timedelta(seconds=9), **DRAINED), None),
        # On a dead node a Pod is Terminating for ever.
        (
            pod(Container(NOW), phase="Running", delete_by=NOW - timedelta(minutes=1), **DRAINED),
            (INFRASTRUCTURE, "Disrupted"),
        ),
        # Before the task has started there is nothing to wait for.
        (
            pod(phase="Pending", delete_by=NOW + timedelta(minutes=15), **DRAINED),
            (INFRASTRUCTURE, "Disrupted"),
        ),
    ],
)
def test_only_evidence_that_the_task_cannot_produce_blames_the_infrastructure(evidence, expected):
    assert judged(evidence) == expected


@pytest.mark.parametrize(
    ("minutes_late", "exit_code", "reason", "retried"),
    [
        (120, 143, "DeadlineExceeded", True),
        (5, 143, "DeadlineExceeded", False),
        (120, 0, "DeadlineExceeded", False),
        (120, 1, "", False),
    ],
)
def test_a_task_that_a_late_start_cut_short_is_not_graded(minutes_late, exit_code, reason, retried):
    late = pod(ended(exit_code), reason=reason, scheduled_at=NOW - timedelta(minutes=minutes_late))
    assert judged(late) == ((INFRASTRUCTURE, "StartStalled") if retried else (None, "AgentCrashed"))


def test_an_index_pod_is_made_again_at_once_after_a_drain_but_not_after_filling_a_disk():
    def lost(evidence):
        return was_lost(Job("job", "job-uid", NOW), ObservedState(NOW, pods={"job-uid": [evidence]}))

    assert (lost(pod(**DRAINED)), lost(pod(reason="Evicted", **DRAINED))) == (True, False)


def test_a_container_that_could_not_start_has_no_start_time():
    state = {"exitCode": 128, "startedAt": "1970-01-01T00:00:00Z", "finishedAt": "2026-01-01T00:00:00Z"}
    assert Container.of({"state": {"terminated": state}}) == Container(None, NOW, 128)


def test_nothing_is_concluded_from_a_missing_pod_before_a_live_read():
    assert judged(finished_at=NOW) is None
    assert judged(finished_at=NOW, confirmed=True) == (None, "ReportLost")
    complete = {"finished_at": NOW, "confirmed": True, "succeeded": True}
    assert judged(**complete) == (None, "ReportLost")
    assert judged(**complete, stage=Stage.VERIFY) == (INFRASTRUCTURE, "PodLost")


def test_a_pod_that_ended_and_went_between_two_watches_may_have_saved_its_work():
    assert judged(pod(Container(NOW), phase="Running", gone=True)) == (None, "ReportLost")


def test_a_preemption_that_nobody_saw_is_told_by_the_jobs_edits():
    assert judged(suspended=True, generation=1) is judged(generation=2) is None
    assert judged(suspended=True, generation=3) == judged(generation=4) == (INFRASTRUCTURE, "Preempted")


@pytest.mark.parametrize(("generation", "is_noted"), [(2, False), (5, True)])
def test_the_work_of_a_job_that_was_admitted_again_unseen_stands_with_a_note(generation, is_noted):
    observed = ObservedState(NOW, pods={"job-uid": [pod(ended(0))]})
    job = Job("job", "job-uid", NOW, generation=generation)
    report = job_outcome(job, Stage.SOLVE, observed, timedelta())
    assert (report.outcome, "had preempted" in report.message) == (None, is_noted)


def test_a_container_that_a_webhook_added_decides_nothing():
    evidence = pod(ended(0), phase="Failed")
    evidence.containers["mesh-proxy"] = ended(1, message='{"outcome": "Scored", "reason": "Graded"}')
    assert judged(evidence) == (None, "AgentCrashed")


def test_a_report_counts_although_collect_was_restarted_after_it():
    evidence = pod(ended(0))
    evidence.containers["collect"] = Container(
        reason="CrashLoopBackOff", last_message='{"reason": "AgentFinished"}'
    )
    assert judged(evidence) == (None, "AgentFinished")


@pytest.mark.parametrize(
    ("evidence", "limit"),
    [(pod(ended(0, "OOMKilled")), "memory"), (pod(ended(137), reason="Evicted"), "storage")],
)
def test_meeting_a_limit_disturbs_only_if_the_task_did_not_declare_it(evidence, limit):
    def disturbance(*undeclared):
        observed = ObservedState(NOW, pods={"job-uid": [evidence]})
        return job_outcome(
            Job("job", "job-uid", NOW), Stage.SOLVE, observed, timedelta(), undeclared
        ).disturbance

    assert disturbance(limit).reason == "UndeclaredLimit"
    assert disturbance(*{"memory", "storage"} - {limit}) is None


def report_of(evidence, undeclared=(), logged=None):
    observed = ObservedState(
        NOW, pods={"job-uid": [evidence]}, logged_reports={("pod-uid", "collect"): logged}
    )
    return job_outcome(Job("job", "job-uid", NOW), Stage.SOLVE, observed, timedelta(minutes=30), undeclared)


@pytest.mark.parametrize(
    ("second", "undeclared", "restarted", "disturbed"),
    [(5, ["service-db"], True, True), (5, [], True, False), (-5, ["service-db"], False, False)],
)
def test_a_service_that_ends_under_the_agent_is_on_record_and_earns_no_try(
    second, undeclared, restarted, disturbed
):
    evidence = pod(
        Container(NOW, NOW + timedelta(seconds=9), 0), said='{"outcome": "Scored", "reason": "Graded"}'
    )
    stopped, killed = NOW + timedelta(seconds=30), NOW + timedelta(seconds=second)
    evidence.containers["service-db"] = Container(
        NOW, stopped, 137, last_reason="OOMKilled", last_finished_at=killed
    )
    report = report_of(evidence, undeclared)
    assert (report.outcome, bool(report.details), bool(report.disturbance)) == (
        "Scored",
        restarted,
        disturbed,
    )


def at(second):
    return NOW + timedelta(seconds=second)


@pytest.mark.parametrize(
    ("service", "is_down"),
    [
        (Container(at(5), at(30), 137, restarts=1, last_finished_at=at(4)), False),
        (Container(at(-5), at(30), 137, restarts=2, last_finished_at=at(-9)), False),
        (Container(at(-5), at(-4), 0), False),  # a one-shot
        (Container(at(5), at(30), 137, restarts=2, last_finished_at=at(4)), True),
        (Container(at(8), at(30), 137, restarts=2, last_finished_at=at(-1)), True),
        (Container(at(-2), at(-1), 1, restarts=1, last_finished_at=at(-3)), True),
        (Container(at(-2), at(8), 1), True),
        # Started again as the task ended or later. By the end, the kubelet has forgotten the start before.
        (Container(at(9), at(10), 143, restarts=4), True),
        (Container(at(10), at(11), 143, restarts=1), True),
        (Container(at(10), at(11), 143, restarts=2, last_finished_at=at(-1)), True),
        (Container(at(10), at(11), 143, restarts=1, last_finished_at=at(9)), False),
    ],
)
def test_a_service_that_does_not_stay_up_disturbs(service, is_down):
    evidence = pod(Container(NOW, at(9), 0), said='{"outcome": "Scored", "reason": "Graded"}')
    evidence.containers["service-db"] = service
    disturbance = report_of(evidence).disturbance
    assert (disturbance and disturbance.reason) == ("ServiceDown" if is_down else None)


def test_a_service_that_is_down_for_want_of_its_port_says_so():
    evidence = pod(Container(NOW, at(9), 0), said='{"outcome": "Scored", "reason": "Graded"}')
    evidence.containers["service-db"] = Container(at(-2), at(8), 1, message="bind: Address already in use")
    assert "since its port is taken" in report_of(evidence).disturbance.message


def test_a_one_shot_service_that_fails_is_named_and_cannot_give_a_verdict():
    evidence = pod(said="")
    evidence.containers["service-db"] = ended(137, "Error")  # stopped because of the other
    evidence.containers["service-migrate"] = ended(1, "Error", '{"outcome": "Scored", "reason": "Graded"}')
    report = report_of(evidence)
    assert (report.reason, "service-migrate" in report.message) == ("StartFailed", True)


def test_a_report_that_a_large_pod_has_no_room_for_comes_from_the_log_or_else_the_storage():
    whole = Report(outcome="Scored", reason="Graded", score=1, digest="0" * 200, details={"step.a": 1})
    evidence = pod(ended(0), said=whole.fitted(200).but(in_log=True).to_json())
    assert (report_of(evidence, logged=whole), report_of(evidence).reason) == (whole, "ReportLost")
