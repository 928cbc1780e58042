"""`make demo`: starts the cluster, applies two examples, follows them, and writes their report."""

import json
import sys
import time

from hack.cluster import lifecycle, release
from hack.cluster.paths import LOCAL, SHELL_SETTINGS
from hack.cluster.shell import ClusterError, run, step
from proctor.api import labels
from proctor.api.run import RunPhase, RunStatus

_RUNS = ["mini-science", "mini-engineering"]
_REPORT = LOCAL / "report.html"
_PATIENCE_SECONDS = 600


def main() -> None:
    print("\n[1/3] The local cluster. The first time, its images take a few minutes to build.", flush=True)
    lifecycle.up(optional=[release.HARBOR_AGENTS])
    print("\n[2/3] Two runs: four science tasks, and a beam that OpenEvolve makes lighter.", flush=True)
    run("kubectl", "delete", "evalrun", *_RUNS, "--ignore-not-found", "--cascade=foreground")
    _show("apply", "-f", "examples/scripted-model/model.yaml")
    run("kubectl", "rollout", "status", "deployment/scripted-model", "--timeout=3m")
    for example in ("frontier-challenge", "frontier-engineering"):
        _show("apply", "-f", f"examples/{example}/benchmark.yaml", "-f", f"examples/{example}/run.yaml")
    print()
    statuses = _follow()
    _show("get", "evalrun", *_RUNS)
    print()
    for name, status in statuses.items():
        print(f"{name}: {', '.join(f'{metric} {value:g}' for metric, value in status.metrics.items())}")
    if any(status.phase is not RunPhase.SUCCEEDED for status in statuses.values()):
        raise ClusterError("A run did not end final. `kubectl get taskresults -o wide` says why.")
    print("\n[3/3] The report, which explains each score.", flush=True)
    with step("Reading the runs' files"):
        run(sys.executable, "-m", "proctor.cli", "report", *_RUNS, "--output", _REPORT)
    print("\nTo go on, follow docs/tutorial.md. It begins with:")
    print(f"  {SHELL_SETTINGS}")
    print("To stop the cluster: make cluster-down")
    print(f"\nOpen the report in a browser: {_REPORT.as_uri()}")


def _show(*arguments: str) -> None:
    print(f"\n$ kubectl {' '.join(arguments)}\n{run('kubectl', *arguments).rstrip()}", flush=True)


def _follow() -> dict[str, RunStatus]:
    shown: set[str] = set()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        runs = json.loads(run("kubectl", "get", "evalrun", *_RUNS, "--output=json"))["items"]
        statuses = {
            item["metadata"]["name"]: RunStatus.model_validate(item.get("status", {})) for item in runs
        }
        for line in (*_headlines(statuses), *_results()):
            if line not in shown:
                print(line, flush=True)
                shown.add(line)
        if all(status.phase.ended for status in statuses.values()):
            return statuses
        time.sleep(1)
    raise ClusterError("The runs have not ended. `kubectl get evalrun -o wide` says what they wait for.")


def _headlines(statuses: dict[str, RunStatus]) -> list[str]:
    return [
        f"{name:17} {status.phase}: {status.conditions[0].message}"
        for name, status in statuses.items()
        if status.conditions
    ]


def _results() -> list[str]:
    selector = f"--selector={labels.RUN} in ({','.join(_RUNS)})"
    lines = []
    for item in json.loads(run("kubectl", "get", "taskresults", selector, "--output=json"))["items"]:
        result = item["spec"]
        verdict = f"{result['score']:g}" if "score" in result else f"{result['reason']}: {result['message']}"
        if (baseline := result["details"].get("baselineScore")) is not None:
            verdict += f" (evolved from {baseline:g})"
        lines.append(
            f"{item['metadata']['labels'][labels.RUN]:17}   {result['task']:30} {result['outcome']} {verdict}"
        )
    return lines


if __name__ == "__main__":
    try:
        main()
    except ClusterError as error:
        sys.exit(str(error))
