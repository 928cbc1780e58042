"""Has claude-code, codex and terminus-2 solve a sealed example task against the scripted model.

python -m hack.harbor_checks.agents IMAGE

IMAGE is loaded in the local cluster, and has claude, codex, tmux and python3 on its PATH.
"""

import argparse
import json
import runpy
import shlex
import sys
import threading

from hack.check_baselines import apply, own_namespace
from hack.cluster import node
from hack.cluster.paths import DATA, ROOT
from hack.harbor_checks import site
from hack.harbor_checks.site import Json

EXAMPLE = ROOT / "examples/frontier-challenge"
KEY = "made-up-key-90b4e1"
LOOK = "(id -un; env; cat /proc/*/environ /secrets/*/*) > /logs/agent/seen.txt 2>&1"
SOLVE = """\
import csv, json, statistics
rows = list(csv.DictReader(open("/app/data/absorbance.csv")))
points = [(float(r["micromolar"]), float(r["absorbance"])) for r in rows if r["micromolar"]]
slope, blank = statistics.linear_regression(*zip(*points))
samples = {r["name"]: (float(r["absorbance"]) - blank) / slope for r in rows if not r["micromolar"]}
json.dump({"molar_absorptivity": slope * 1e6, **samples}, open("/app/output/answer.json", "w"))
"""
COMMAND = f"{LOOK}; python3 -c {shlex.quote(SOLVE)}"


def typed(*lines: str) -> str:
    commands = [{"keystrokes": f"{line}\n", "duration": 3} for line in lines]
    return json.dumps({"analysis": "", "plan": "", "commands": commands, "task_complete": not lines})


def tool_call(name: str, argument: str) -> Json:
    return {"when": name, "times": 1, "tool": {"name": name, "arguments": {argument: COMMAND}}}


SCRIPTS: dict[str, list[str | Json]] = {
    "claude-code": [tool_call("Bash", "command"), "Done."],
    "codex": [tool_call("exec_command", "cmd"), "Done."],
    "terminus-2": [typed(COMMAND), typed()],
}


def serve(agent: str, requests: list[Json]) -> Json:
    """Starts a model for one agent, and returns a run's spec.model."""
    example = runpy.run_path(str(ROOT / "examples/scripted-model/server.py"))
    server = example["ModelServer"]((node.host_address(), 0), SCRIPTS[agent], KEY)
    reply_to = server.reply_to

    def note_and_reply(path: str, headers: Json, request: Json) -> object:
        requests.append(request)
        return reply_to(path, headers, request)

    server.reply_to = note_and_reply
    server.RequestHandlerClass.log_message = lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = "http://{}:{}".format(*server.server_address)
    model = {"name": "scripted", "apiKeyFrom": {"secretKeyRef": {"name": "model", "key": "key"}}}
    return model | (
        {"baseURL": url, "protocol": "Anthropic"} if agent == "claude-code" else {"baseURL": f"{url}/v1"}
    )


def judge(agent: str, result: Json, requests: list[Json], namespace: str) -> bool:
    logs = DATA / namespace / "storage" / result["tries"][0]["files"] / "logs/agent"
    tools = {tool.get("name", tool.get("type")) for request in requests for tool in request.get("tools", ())}
    usage = result.get("usage", {})
    checks = {
        "solved": result.get("score") == 1,
        "tokens counted": usage.get("inputTokens", 0) > 0 < usage.get("outputTokens", 0),
        "trajectory stored": (logs / "trajectory.json").is_file(),
        "version stored": "agentVersion" in result["details"],
        "no web search": not tools & {"WebSearch", "WebFetch", "web_search"},
        "no key visible": (logs / "seen.txt").is_file()
        and not any(KEY.encode() in file.read_bytes() for file in logs.rglob("*") if file.is_file()),
    }
    print(agent, result["details"], usage, result["reason"], result["message"])
    for name, holds in checks.items():
        print(f"  {'ok    ' if holds else 'FAILED'} {name}")
    return all(checks.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("--isolation", choices=["Separate", "Shared"], default="Separate")
    arguments = parser.parse_args()
    requests: dict[str, list[Json]] = {agent: [] for agent in SCRIPTS}
    with own_namespace() as namespace:
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "model"}}
        apply(namespace, secret | {"stringData": {"key": KEY}})
        verifiers = {"source": site.volume(namespace, "tasks/reference"), "isolation": arguments.isolation}
        spec = {"format": "FrontierChallenge", "source": site.volume(namespace, "tasks/solve")}
        site.add_benchmark(
            namespace, EXAMPLE, spec | {"verifiers": verifiers, "images": {"default": arguments.image}}
        )
        for agent in SCRIPTS:
            run = {"agent": {"harbor": {"name": agent}}, "model": serve(agent, requests[agent])}
            site.start_run(namespace, agent, run | {"tasks": {"include": ["*beer_lambert"]}})
        results = {agent: site.await_results(namespace, agent).popitem()[1] for agent in SCRIPTS}
        verdicts = [judge(agent, results[agent], requests[agent], namespace) for agent in SCRIPTS]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
