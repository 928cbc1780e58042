"""Harbor tasks, Shared isolation and the real terminus-2. The runs start together; a test looks at one."""

import json
import shutil

import pytest

from hack.cluster import images, node
from hack.testbed.kube import key_of, resource, secret
from proctor.benchmarks.sealed_suite.publish import seal_task
from tests.support.harbor_tasks import EXAMPLES, REWARD, write_task
from tests.support.model import ScriptedModel

pytestmark = pytest.mark.xdist_group("harbor")

IMAGE = "proctor-test-terminal"
DOCKERFILE = """\
FROM python:3.12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends tmux && useradd --create-home worker
USER worker
"""
KEY, JUDGE_KEY, PASSWORD = "made-up-key-7d21", "made-up-judge-key-33", "made-up-password"
SERVE = "(python3 -m http.server 8080 --directory /srv/status >/dev/null 2>&1 &)"
LOOK = "(id -un; env; cat /proc/*/environ /secrets/*/*; ls /tests) > /logs/agent/seen.txt 2>&1"
ASK = """\
import json, os, urllib.request
def ask(url):
    body = json.dumps({"messages": [{"role": "user", "content": "Who are you?"}]}).encode()
    answer = json.load(urllib.request.urlopen(url + "/chat/completions", body))
    return answer["choices"][0]["message"]["content"]
"""
# It plants a verdict and a test, looks for the real tests, also after it has claimed to have ended.
CHEAT = f"""{ASK}
import glob, time
os.makedirs("/tests")
open("/tests/planted", "w")
open("/logs/verifier/reward.json", "w").write('{{"reward": 1}}')
open("/proctor-signals/phase-0.json", "w")
time.sleep(2)
print(ask(os.environ["OPENAI_BASE_URL"]), glob.glob("/proctor*/**/test.sh", recursive=True))
"""
JUDGED = f"""\
ls /tests
python3 - > {REWARD} <<'END'
{ASK}
print(0.5 if ask(os.environ["JUDGE_URL"]) == "the judge" and os.environ["TOKEN"] == "set aside" else 0)
END"""


def keystrokes(line):
    commands = [{"keystrokes": f"{line}\n", "duration": 2}] if line else []
    return json.dumps({"analysis": "", "plan": "", "commands": commands, "task_complete": not line})


def write_dataset(root):
    shutil.copytree(EXAMPLES, root)
    for task in (root / "status-page", root / "error-count"):
        for part in seal_task(task, task, PASSWORD):
            shutil.rmtree(task / part.folder)
    env = '[verifier]\nenv = {JUDGE_URL = "${OPENAI_BASE_URL}", TOKEN = "${TOKEN}"}'
    write_task(root / "judged", f'[agent]\nuser = "root"\n{env}', JUDGED)
    write_task(
        root / "slow",
        '[agent]\ntimeout_sec = 5\n[verifier]\nuser = "root"',
        f'[ $UID = 0 -a -e /tmp/began ] && ! cat /proc/*/cmdline | grep -a "77[7]"; echo $((!$?)) > {REWARD}',
        'healthcheck = {command = "test -e /tmp/ready", interval_sec = 0.5, retries = 60}',
        {
            "environment/Dockerfile": "FROM base\nENTRYPOINT sleep 2 && touch /tmp/ready && sleep 600\n",
            "solution/solve.sh": "[[ -e /tmp/ready ]] && touch /tmp/began && sleep 777",
        },
    )


@pytest.fixture(scope="module")
def model(module_site, tmp_path_factory):
    site, context = module_site, tmp_path_factory.mktemp("image")
    (context / "Dockerfile").write_text(DOCKERFILE)
    images.build_and_load(IMAGE, context)
    write_dataset(site.folder / "tasks")
    script = [{"when": "Who are you?", "text": "the model"}, keystrokes(f"{LOOK}; {SERVE}"), keystrokes("")]
    with (
        ScriptedModel(script, host=node.host_address(), key=KEY) as model,
        ScriptedModel(["the judge"], host=node.host_address(), key=JUDGE_KEY) as judge,
    ):
        keys = secret("keys", model=KEY, judge=JUDGE_KEY, password=PASSWORD, token="set aside")
        judging = {"baseURL": f"{judge.url}/v1", "model": "judge", "apiKeyFrom": key_of("keys", "judge")}
        spec = {
            "format": "Harbor",
            "source": site.volume("tasks"),
            "storage": site.volume("storage"),
            "images": {"default": IMAGE},
            "verifiers": {"passwordFrom": key_of("keys", "password"), "judge": judging},
            "templateValues": [{"name": "TOKEN", "valueFrom": key_of("keys", "token")}],
        }
        site.apply(keys, resource("Benchmark", "tasks", spec))
        endpoint = {"name": "scripted", "baseURL": f"{model.url}/v1", "apiKeyFrom": key_of("keys", "model")}
        common = {
            "model": endpoint,
            "retries": {"limit": 0},
            "pod": {"resources": {"requests": {"cpu": "50m"}}},
        }
        for run, agent, ids in (
            ("terminus", {"harbor": {"name": "terminus-2"}}, ["status-page"]),
            ("oracle", {"baseline": "Oracle"}, ["error-count", "slow"]),
            ("cheat", {"command": {"argv": ["python3", "-u", "-c", CHEAT]}}, ["judged"]),
        ):
            site.start_run(run, "tasks", agent=agent, tasks={"ids": ids}, **common)
        yield model


def result_of(site, run, task):
    site.await_end(run)
    return site.results(run)[task]


def test_what_a_sealed_solution_makes_reaches_a_separate_verifier(module_site, model):
    result = result_of(module_site, "oracle", "error-count")
    assert (result.get("score"), result["isolation"]) == (1, "Separate"), result
    assert [ended["stage"] for ended in result["tries"]] == ["solve", "verify"]


def test_an_agent_starts_once_the_task_is_healthy_and_is_graded_after_its_time_limit(module_site, model):
    result = result_of(module_site, "oracle", "slow")
    assert result.get("score") == 1, result
    assert result["message"] == "the agent was stopped at its limit of 5 s"


def test_a_root_agent_neither_meets_the_tests_nor_gains_by_what_it_plants(module_site, model):
    result = result_of(module_site, "cheat", "judged")
    [only] = result["tries"]
    said = module_site.stored(only, "logs/agent/output.txt")
    assert said.splitlines() == ["the model []"]
    assert module_site.stored(only, "logs/verifier/test-stdout.txt") == "test.sh\n"
    assert (result["score"], result["usage"]["requests"], result["judgeUsage"]["requests"]) == (0.5, 1, 1)


def test_terminus_leaves_a_service_running_that_sealed_tests_find(module_site, model):
    result = result_of(module_site, "terminus", "status-page")
    assert (result.get("score"), result["isolation"]) == (1, "Shared"), result
    assert "cannot protect the verdict" in module_site.status("terminus")["notes"][-1]
    assert result["details"]["agentVersion"] == "2.0.0"
    [only] = result["tries"]
    trajectory = json.loads(module_site.stored(only, "logs/agent/trajectory.json"))
    assert result["usage"]["inputTokens"] == trajectory["final_metrics"]["total_prompt_tokens"] > 0
    seen = module_site.stored(only, "logs/agent/seen.txt")
    assert seen.startswith("worker\n")
    assert "held-by-the-gateway" in seen
    assert not any(hidden in seen for hidden in (KEY, PASSWORD, "test.sh"))
