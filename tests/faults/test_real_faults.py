"""Faults on the real kubelet: each container is signalled at each point of a task. See `make test-faults`.

Every fault has a task of its own. Its agent and its tests each ask their model twice, fetch a page through
the run's proxy twice, and never retry.
"""

import itertools
import os
import random
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import pytest

from hack.cluster import node, release
from hack.testbed.cluster_site import new_site
from hack.testbed.kube import ENDED, Kube, eventually, resource
from proctor.api import labels
from proctor.kube.client import PODS
from tests.support import command_line
from tests.support.containers import signal_container, statuses
from tests.support.harbor_tasks import REWARD, write_task
from tests.support.internet import move_to_node
from tests.support.model import ScriptedModel
from tests.support.pod_scripts import JUDGED
from tests.support.serving import BackgroundServer, QuietHandler

SEED = int(os.environ.get("SEED") or time.time())
SIGNALS = ("SIGTERM", "SIGKILL")
SITE = "faults.private.test"
WORKERS = ("collect", "gateway", "task")
TURN = """\
python3 -S - <<'END'
import json, os, socket, urllib.request
def reach(point):
    directly = urllib.request.build_opener(urllib.request.ProxyHandler({{}}))
    directly.open("{server}/" + socket.gethostname() + "/{who}/" + point).read()
def fetch(point):
    answer = urllib.request.urlopen("http://{site}/" + socket.gethostname() + "/{who}/" + point)
    answer.fp.read()  # until the gateway hangs up, so that it too has finished with the request
def ask(words):
    body = json.dumps({{"messages": [{{"role": "user", "content": words}}]}}).encode()
    answer = urllib.request.urlopen("http://127.0.0.1:4717/v1/chat/completions", body)
    return json.load(answer)["choices"][0]["message"]["content"]
score = 0
try:
    reach("start")
    ask(socket.gethostname() + " {who} asking")
    fetch("fetching")
    reach("idle")
    fetch("again")
    {work}
finally:
    {ending}
    reach("end")
END
"""
AGENT = {"who": "agent", "work": 'open("/logs/artifacts/answer", "w").write(ask("again"))', "ending": "pass"}
TESTS = {
    "who": "verifier",
    "work": 'score = int(open("/logs/artifacts/answer").read() == ask("again"))',
    "ending": f'open("{REWARD}", "w").write(str(score))',
}


@dataclass(frozen=True)
class Fault:
    isolation: str
    who: str  # whose turn: agent or verifier
    point: str  # setup; asking; fetching; idle; end, as it exits; or saving, soon after
    target: str  # a container, the pod, or the operator
    signal: str = "SIGKILL"

    @property
    def task(self):
        return "-".join(vars(self).values()).lower()

    @property
    def may_cost_the_turn(self):
        """Only the loss of the task's own container may, or of the gateway under a request."""
        kills_gateway = (self.target, self.signal) == ("gateway", "SIGKILL")
        return self.target in ("task", "pod") or (kills_gateway and self.point in ("asking", "fetching"))


def all_faults():
    for turn in itertools.product(("separate", "shared"), ("agent", "verifier")):
        for point, target in itertools.product(("asking", "idle", "end", "saving"), WORKERS):
            yield from (Fault(*turn, point, target, signal) for signal in SIGNALS)
        yield from (Fault(*turn, "fetching", "gateway", signal) for signal in SIGNALS)
        yield from (Fault(*turn, point, "pod") for point in ("idle", "saving"))
        yield Fault(*turn, "end", "operator")
        if turn != ("shared", "verifier"):  # which has no Pod of its own
            for target in ("stage", "preflight", "collect", "gateway"):
                yield from (Fault(*turn, "setup", target, signal) for signal in SIGNALS)


FAULTS = {fault.task: fault for fault in all_faults()}


class Injector(BackgroundServer):
    """Agents and tests call it at each point, and it answers once their task's fault has been dealt."""

    def __init__(self, site):
        super().__init__((node.host_address(), 0), _Handler)
        self.site, self.landed, self.solves = site, set(), defaultdict(Counter)
        self.stopped, self._tried, self._random = threading.Event(), set(), random.Random(SEED)

    def reach(self, host_name, who, point):
        pod = self.site.pod_of_host(host_name)
        metadata = pod["metadata"]
        fault = FAULTS[metadata["annotations"][labels.TASK]]
        if (who, point) == ("agent", "start"):
            self.solves[metadata["labels"][labels.RUN]][fault.task] += 1
        if (fault.who, fault.point) == (who, point):
            self._deal(fault, pod)
        elif (fault.who, fault.point, point) == (who, "saving", "end"):
            threading.Timer(self._random.uniform(0.03, 0.15), self._deal, (fault, pod)).start()

    def watch_setups(self):
        with ThreadPoolExecutor(8) as pool:
            for event in self.site.watch(PODS, self.stopped):
                metadata = event["object"]["metadata"]
                fault = FAULTS.get(metadata.get("annotations", {}).get(labels.TASK))
                role = {"solve": "agent", "verify": "verifier"}.get(metadata["labels"].get(labels.ROLE))
                if (
                    fault
                    and (fault.who, fault.point) == (role, "setup")
                    and self._is_next(fault, event["object"])
                ):
                    pool.submit(self._deal, fault, event["object"], 30)

    def _is_next(self, fault, pod):
        """Its container is about to start, or runs."""
        before = {"stage": None, "gateway": "stage", "preflight": "stage", "collect": "gateway"}[fault.target]
        return not before or "waiting" not in statuses(pod).get(before, {}).get("state", {"waiting": {}})

    def _deal(self, fault, pod, patience=0):
        if fault in self._tried:
            return
        self._tried.add(fault)
        if fault.target == "pod":
            self.site.delete(PODS, pod["metadata"]["name"])
            time.sleep(8 * (fault.point == "idle"))  # or the turn would end before the signal comes
        elif fault.target == "operator":
            [operator] = Kube(self.site.kubeconfig, release.NAMESPACE).items(PODS)
            signal_container(operator, operator["spec"]["containers"][0]["name"], fault.signal)
        else:
            deadline = time.monotonic() + patience
            while not signal_container(pod, fault.target, fault.signal):
                if time.monotonic() > deadline:
                    return
        self.landed.add(fault)


class Site(BackgroundServer):
    """The same calls, by a name, so that they go through the gateway and the proxy."""

    def __init__(self, injector):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reach = injector.reach


class _Handler(QuietHandler):
    def do_GET(self):  # noqa: N802
        self.server.reach(*self.path.split("/")[1:])
        self.send(200)


class Model(ScriptedModel):
    injector = None

    def intercept(self, handler, path, request):
        with suppress(ValueError):
            host_name, who, point = request["messages"][0]["content"].split()
            self.injector.reach(host_name, who, point)
        return False


@pytest.fixture(scope="module")
def injector():
    print(f"\nSEED={SEED}")
    with ExitStack() as stack:
        site = stack.enter_context(new_site())
        injector = stack.enter_context(Injector(site))
        model = stack.enter_context(Model(["42"], host=node.host_address()))
        model.injector, injector.model = injector, model
        site_port = stack.enter_context(move_to_node(Site(injector))).server_address[1]
        places = {"server": injector.url, "site": f"{SITE}:{site_port}"}
        tasks = random.Random(SEED).sample(sorted(FAULTS), len(FAULTS))
        for rank, name in enumerate(tasks):  # a run starts the tasks with the longest limits first
            separate = 'environment_mode = "separate"' * (FAULTS[name].isolation == "separate")
            user = 'user = "root"' * (FAULTS[name].target == "preflight")  # so that its Pods have one
            toml = f"[agent]\ntimeout_sec = {3000 + rank}\n{user}\n[verifier]\n{JUDGED}{separate}"
            write_task(site.folder / "tasks" / name, toml, TURN.format(**places, **TESTS))
        endpoint = {"baseURL": f"{model.url}/v1"}
        spec = {"format": "Harbor", "source": site.volume("tasks"), "storage": site.volume("storage")}
        spec |= {"images": {"default": "python:3.12-slim"}, "verifiers": {"judge": endpoint | {"model": "j"}}}
        site.apply(resource("Benchmark", "tasks", spec))
        threading.Thread(target=injector.watch_setups, daemon=True).start()
        agent = {"command": {"argv": ["sh", "-c", TURN.format(**places, **AGENT)]}}
        pod = {"resources": {"requests": {"cpu": "10m", "memory": "64Mi"}}}
        allow = [{"cidr": f"{node.host_address()}/32"}, {"host": SITE}]
        spec = {"pod": pod, "network": {"allow": allow}}
        site.start_run("run", "tasks", agent=agent, model=endpoint | {"name": "m"}, parallelism=8, **spec)
        await_end_without_a_hang(site, "run")
        injector.stopped.set()
        yield injector


def await_end_without_a_hang(site, run):
    first_seen = {}

    def has_ended():
        for pod in site.pods(run):
            if pod["status"]["phase"] in ("Pending", "Running"):
                age = time.monotonic() - first_seen.setdefault(pod["metadata"]["uid"], time.monotonic())
                assert age < 240, f"Pod {pod['metadata']['name']} hangs: {pod['status']}"
        time.sleep(2)
        return site.status(run).get("phase") in ENDED

    eventually(has_ended, f"the end of {run}", 3600)


def test_at_least_100_faults_landed_and_every_container_was_hit_in_each_turn(injector):
    landed = injector.landed
    print(
        f"\n{len(landed)} of {len(FAULTS)} faults landed: {dict(Counter(fault.target for fault in landed))}"
    )
    status = injector.site.status("run")
    print(f"Incidents: {status.get('incidentSummary')}; retries: {status['retries']}")
    assert len(landed) >= 100
    assert {(each.who, each.target) for each in landed} == {
        (each.who, each.target) for each in FAULTS.values()
    }


@pytest.mark.parametrize("task", FAULTS)
def test_no_fault_gives_a_wrong_score_or_a_doubled_solve(injector, task):
    fault, result = FAULTS[task], injector.site.results("run")[task]
    assert result.get("score") == 1 or ("disturbance" in result and fault.may_cost_the_turn), result
    if (fault.point, fault.signal) == ("fetching", "SIGKILL"):
        assert result["disturbance"]["reason"] in ("ProxyLost", "GatewayRestarted"), result
    assert "disturbance" not in result or fault.may_cost_the_turn, result
    # A Pod that is deleted takes the agent's work with it, unless that has been graded or is being saved.
    loses_work = fault.target == "pod" and (
        fault.isolation == "shared" or (fault.who, fault.point) == ("agent", "idle")
    )
    assert 1 <= injector.solves["run"][task] <= 1 + loses_work, result


def test_every_token_is_on_record_and_the_printed_command_finishes_the_run(injector):
    site, first = injector.site, injector.site.status("run")
    assert first["usage"]["requests"] + first["judgeUsage"]["requests"] >= len(injector.model.requests)
    disturbed = {task for task, result in site.results("run").items() if "disturbance" in result}
    assert not first["final"]

    command = first["conditions"][0]["message"].rpartition("`proctor ")[2].rstrip("`").split()
    assert command_line.proctor("--kubeconfig", site.kubeconfig, *command).returncode == 0
    await_end_without_a_hang(site, "run-continued")
    assert site.status("run-continued")["final"]
    assert set(injector.solves["run-continued"]) <= disturbed

    # An agent can end its own container, so only the user can say that this was not its doing.
    again = ("-n", site.namespace, "continue", "run-continued", "--repeat", "ContainerKilled")
    assert command_line.proctor("--kubeconfig", site.kubeconfig, *again).returncode == 0
    await_end_without_a_hang(site, "run-continued-2")
    last = site.status("run-continued-2")
    assert (last["final"], last["metrics"]["score"]) == (True, 1)
    assert set(injector.solves["run-continued-2"]) <= disturbed
