"""Agents and tests for Pods that run as processes, and ways to look at what they leave."""

import tarfile

from tests.support.harbor_tasks import REWARD
from tests.support.local_pod import until

SEPARATE = '[verifier]\nenvironment_mode = "separate"\n'
JUDGED = 'env = {JUDGE_URL = "${OPENAI_BASE_URL}"}\n'
SHARED = f"[verifier]\n{JUDGED}"
ASK = """ask() { python3 -S -c '
import json, socket, sys, urllib.request
socket.setdefaulttimeout(float(sys.argv[1]))
body = json.dumps({"messages": [{"role": "user", "content": "Who are you?"}]}).encode()
answer = json.load(urllib.request.urlopen("http://127.0.0.1:4717/v1/chat/completions", body))
print(answer["choices"][0]["message"]["content"])' "${1:-60}"; }
"""
LOOK = "find /tests /proctor* /pod /secrets /storage -name test.sh -o -name model -o -name judge 2>/dev/null"
PAUSE = "echo paused; until [ -e /logs/agent/go ]; do sleep 0.02; done; rm /logs/agent/go"
GRADE = f'{ASK}[ "$(cat /logs/artifacts/answer)/$(ask)" = "the model/the judge" ]; echo $((!$?)) > {REWARD}'
ANSWER = f"{ASK}ask > /logs/artifacts/answer"


def said(trial, stage="solve", file="agent/output.txt"):
    return (trial.stored(stage) / "logs" / file).read_text().splitlines()


def submitted(trial):
    with tarfile.open(trial.stored("solve") / "submission.tar") as archive:
        return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def await_pause(pod, count=1):
    """Tests that follow an agent print nothing to the container's log."""
    tests = pod.volume("logs") / "verifier/test-stdout.txt"
    until(lambda: (pod.log("task") + (tests.read_text() if tests.exists() else "")).count("paused") >= count)


def resume(pod):
    (pod.volume("logs") / "agent/go").touch()
