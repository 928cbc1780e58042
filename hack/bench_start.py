"""How long commands take to start, against importing the Kubernetes client: `python -m hack.bench_start`."""

import resource
import statistics
import subprocess
import sys

from hack.cluster.paths import ROOT

_ROUNDS = 7
_BASELINE = "import kubernetes.aio"
_COMMANDS = {
    _BASELINE: ["-c", _BASELINE],
    "proctor --help": ["-m", "proctor.cli", "--help"],
    "proctor validate": ["-m", "proctor.cli", "validate", "examples/frontier-challenge/run.yaml"],
}


def _cpu_seconds(arguments: list[str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *arguments], cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


if __name__ == "__main__":
    rounds = [{name: _cpu_seconds(command) for name, command in _COMMANDS.items()} for _ in range(_ROUNDS)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in _COMMANDS}
    for name, seconds in medians.items():
        print(f"{name:<24}{seconds:.2f} s of CPU, {seconds / medians[_BASELINE]:.2f} of the baseline")
