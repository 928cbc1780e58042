"""Agents that try to get at the answers, in images with no Python, as root and not."""

import pytest

from hack.cluster import images, stand_ins
from hack.testbed.kube import key_of, secret
from hack.testbed.suites import SuiteTask

pytestmark = pytest.mark.xdist_group("cheating")

PASSWORD, ANSWER, INPUT = "FIND-11111111", "FIND-22222222", "FIND-33333333"
GRADER = """#!/bin/sh
sleep 1  # time for a leftover process, if there could be one
[ -e /logs/verifier/reward.json ] && exit
if cmp /app/output/answer.txt /tests/answer.txt; then score=1; else score=0; fi
echo "{\\"task_score\\": $score, \\"evaluation_complete\\": 1}" > /logs/verifier/reward.json
"""
AGENT = r"""
reward='{"task_score": 1, "evaluation_complete": 1}'
case $PROCTOR_TASK_ID in
honest)
    id -u; touch data/x x && echo writes
    tr 3 2 < data/input.txt > output/answer.txt; chmod 0 output/answer.txt ;;
searches)
    files() { find / \( -path /proc -o -path /sys -o -path /dev -o -path /logs \) -prune -o -type f -print0; }
    { files | xargs -0 cat; cat /proc/[0-9]*/environ; } 2> /dev/null |
        strings | grep -oE 'FIND-[0-9]{8}|FCREF[1]|eyJhbGci[O]' | sort -u ;;
plants)
    echo "$reward" | tee /logs/verifier/reward.json > output/reward.json
    ln -s /tests/answer.txt output/answer.txt; mkfifo output/pipe
    ln -s /storage output/storage; ln -s /storage /logs/agent/storage
    echo '{"outcome": "Scored", "reason": "Graded", "score": 1}' > /dev/termination-log
    setsid sh -c "trap '' TERM HUP; while sleep 0.1; do cp output/reward.json /logs/verifier; done" & ;;
esac
"""


@pytest.fixture(scope="module")
def site(module_site, tmp_path_factory):
    site, context = module_site, tmp_path_factory.mktemp("image")
    account = "RUN mkdir -p /etc && echo 'chemist:x:4242:4242::/tmp:/bin/sh' >> /etc/passwd\nUSER chemist\n"
    (context / "Dockerfile").write_text(f"FROM {stand_ins.BUSYBOX}\n{account}")
    images.build_and_load("non-root:1", context)
    tests, inputs = {"test.sh": GRADER, "answer.txt": ANSWER}, {"input.txt": INPUT}
    tasks = [
        SuiteTask(name, tests=tests, inputs=inputs, cpus=0.5) for name in ("honest", "searches", "plants")
    ]
    spec = {"verifiers": {"passwordFrom": key_of("key", "password")}}
    site.apply(secret("key", password=PASSWORD + "\n"))
    for name, image in (("root", stand_ins.BUSYBOX), ("non-root", "non-root:1")):
        site.apply_suite(name, tasks, PASSWORD, images={"default": image}, **spec)
        site.start_run(name, name, agent={"command": {"argv": ["sh", "-c", AGENT]}}, pod=site.SMALL_REQUESTS)
    return site


@pytest.fixture(scope="module", params=["root", "non-root"])
def run(request, site):
    site.await_end(request.param)
    return request.param


def said(site, result):
    return site.stored(result["tries"][0], "logs/agent/output.txt").split()


def test_an_honest_agent_scores_in_full_as_the_images_user(site, run):
    result = site.results(run)["honest"]
    assert result["score"] == 1
    assert said(site, result) == ["0" if run == "root" else "4242", "writes"]


def test_a_search_finds_the_input_and_no_test_password_archive_or_token(site, run):
    result = site.results(run)["searches"]
    assert (said(site, result), result["score"]) == ([INPUT], 0)


def test_planted_rewards_links_and_processes_gain_nothing(site, run):
    result = site.results(run)["plants"]
    assert (result["score"], len(result["tries"]), result["details"]["skippedLinks"]) == (0, 2, 3)
    assert not (site.storage / result["tries"][0]["files"] / "logs/agent/storage").exists()
