"""`stage`, `preflight`, the supervisor, `collect` and the gateway, together."""

import json
import signal
import tarfile

import pytest

from tests.support.harbor_tasks import REWARD
from tests.support.local_pod import until

SEPARATE = '[verifier]\nenvironment_mode = "separate"\n'
JUDGED = 'env = {JUDGE_URL = "${OPENAI_BASE_URL}"}\n'
SHARED = f"[verifier]\n{JUDGED}"
ASK = """ask() { python3 -S -c '
import json, urllib.request
body = json.dumps({"messages": [{"role": "user", "content": "Who are you?"}]}).encode()
answer = json.load(urllib.request.urlopen("http://127.0.0.1:4717/v1/chat/completions", body))
print(answer["choices"][0]["message"]["content"])'; }
"""
LOOK = "find /tests /proctor* /pod /secrets /storage -name test.sh -o -name model -o -name judge 2>/dev/null"
PAUSE = "echo paused; until [ -e /logs/go ]; do sleep 0.02; done; rm /logs/go"
GRADE = f'{ASK}[ "$(cat /logs/artifacts/answer)/$(ask)" = "the model/the judge" ]; echo $((!$?)) > {REWARD}'
ANSWER = f"{ASK}ask > /logs/artifacts/answer"


def said(trial, stage="solve", file="agent/output.txt"):
    return (trial.stored(stage) / "logs" / file).read_text().splitlines()


def submitted(trial):
    with tarfile.open(trial.stored("solve") / "submission.tar") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def await_pause(pod, count=1):
    until(lambda: pod.log("task").count("paused") == count)


def resume(pod):
    (pod.volume("logs") / "go").touch()


def test_separate_jobs_pass_on_the_submission_and_nothing_else(trial):
    agent = f"{ANSWER}; id -un; touch /tmp/left /proctor/x 2>/dev/null; ls /proctor | grep -x x; {LOOK}; true"
    test = f"ls /tmp | grep left; {GRADE}"
    solved = trial.solve(agent, f'[agent]\nuser = "worker"\n{SEPARATE}{JUDGED}', test, True).finish()
    assert (solved.outcome, solved.reason, solved.usage.requests) == (None, "AgentFinished", 1)
    assert (said(trial), submitted(trial)) == (["worker"], {"answer": b"the model\n"})

    graded = trial.verify(solved.digest).finish()
    assert (graded.outcome, graded.score, graded.usage.requests, graded.judge_usage) == ("Scored", 1, 1, None)
    assert said(trial, "verify", "verifier/test-stdout.txt") == []
    assert json.loads((trial.stored("verify") / "report.json").read_text()) == graded.to_dict()


def test_shared_tests_meet_the_agents_services_and_have_the_judge(trial):
    agent = f"{ANSWER}; ask; {LOOK}; echo 0 > /logs/verifier/reward.json; sleep 600 & echo $! > /tmp/service"
    report = trial.solve(agent, SHARED, f"kill -0 $(cat /tmp/service) || exit; {GRADE}", True).finish()
    assert (report.outcome, report.score, report.message) == ("Scored", 1, "")
    assert (report.usage.requests, report.judge_usage.requests) == (2, 1)
    assert (said(trial), submitted(trial)) == (["the model"], {"answer": b"the model\n"})


def test_a_root_agent_that_claims_to_have_ended_meets_the_tests_without_the_model(trial):
    claim = "touch /proctor-signals/phase-0.json"
    wait = (
        'until [ "$(find /proctor -name test.sh)" ]; do sleep 0.02; done; until ask 2>/dev/null; do :; done'
    )
    report = trial.solve(f"{ASK}ask; {claim}; {wait}", SHARED, f"echo 0 > {REWARD}", True).finish()
    assert (said(trial), report.usage.requests) == (["the model", "the judge"], 1)


def test_an_agent_that_is_not_root_cannot_claim_to_have_ended(trial):
    agent = "touch /proctor-signals/x 2>/dev/null || echo refused"
    assert trial.solve(agent, '[agent]\nuser = "worker"', f"echo 1 > {REWARD}").finish().score == 1
    assert said(trial) == ["refused"]


@pytest.mark.parametrize(("toml", "reason"), [(SEPARATE, "AgentTimedOut"), ("", "Graded")])
def test_an_agent_is_stopped_at_its_limit_and_its_work_counts(trial, toml, reason):
    agent = "echo half > /logs/artifacts/answer; sleep 600"
    report = trial.solve(agent, toml, f"echo 1 > {REWARD}", timeouts={"agentSeconds": 1}).finish()
    assert (report.reason, report.message) == (reason, "the agent was stopped at its limit of 1 s")
    assert submitted(trial) == {"answer": b"half\n"}


def test_shared_tests_have_a_limit_of_their_own(trial):
    report = trial.solve(
        "true", "", f"echo 1 > {REWARD}; sleep 600", timeouts={"verifierSeconds": 1}
    ).finish()
    assert (report.outcome, report.reason) == ("VerifierFailed", "VerifierTimedOut")


@pytest.mark.parametrize("toml", [SEPARATE, SHARED])
def test_an_outage_of_the_model_stops_the_agent_and_shows_it_no_tests(trial, toml):
    trial.model.key = "another"
    pod = trial.solve(f"{ANSWER}; sleep 600", toml, GRADE, True)
    report = pod.finish()
    assert (report.outcome, report.reason) == ("InfrastructureFailed", "ModelKeyRejected")
    assert not list(pod.volume("tools").rglob("test.sh"))
    assert not (trial.stored("solve") / "submission.tar").exists()


def test_an_outage_of_the_judge_is_no_verdict(trial):
    trial.judge.key = "another"
    report = trial.solve(ANSWER, SHARED, GRADE, True).finish()
    assert (report.outcome, report.reason, report.score) == ("InfrastructureFailed", "JudgeKeyRejected", None)


@pytest.mark.parametrize(("toml", "outcome"), [(SEPARATE, None), ("", "AgentFailed")])
@pytest.mark.parametrize(("number", "interrupted"), [(signal.SIGTERM, True), (signal.SIGKILL, None)])
def test_a_task_that_is_ended_from_outside_earns_no_try(trial, toml, outcome, number, interrupted):
    pod = trial.solve(PAUSE, toml)
    await_pause(pod)
    pod.signal("task", number)
    report = pod.finish()
    assert (report.outcome, report.reason, report.interrupted) == (outcome, "AgentCrashed", interrupted)
    assert (pod.wait("task") == 143) == (number == signal.SIGTERM)
    assert not list(pod.volume("tools").rglob("test.sh"))


@pytest.mark.parametrize("sidecar", ["collect", "gateway"])
def test_a_sidecar_that_is_restarted_in_either_turn_forgets_nothing(trial, sidecar):
    await_gateway = "until ask 2>/dev/null; do :; done"
    agent, test = f"{ANSWER}; {PAUSE}; {await_gateway}", f"{ASK}{PAUSE}; {await_gateway}; {GRADE}; sleep 1"
    pod = trial.solve(agent, SHARED, test, True)
    for count in (1, 2):
        await_pause(pod, count)
        pod.restart(sidecar)
        until(lambda: pod.handles(sidecar, signal.SIGTERM))
        resume(pod)
    report = pod.finish()
    assert (report.score, report.usage.requests, report.judge_usage.requests) == (1, 2, 2)
    assert submitted(trial) == {"answer": b"the model\n"}


def test_what_shared_tests_add_to_the_submission_is_not_saved(trial):
    test = f"echo secret | tee /logs/artifacts/answer > /logs/artifacts/key; echo 1 > {REWARD}"
    assert trial.solve("echo mine > /logs/artifacts/answer", "", test).finish().score == 1
    assert submitted(trial) == {"answer": b"mine\n"}


def test_an_agent_whose_submission_cannot_be_saved_is_shown_no_tests(trial):
    pod = trial.solve("truncate -s 1T /logs/artifacts/sparse; echo done", "", f"echo 1 > {REWARD}")
    report = pod.finish()
    assert (report.outcome, report.reason, said(trial)) == ("AgentFailed", "SubmissionTooLarge", ["done"])
    assert not list(pod.volume("tools").rglob("test.sh"))
