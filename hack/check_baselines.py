"""Checks on the local cluster that upstream's shipped programs get their known scores under Proctor.

python -m hack.check_baselines CHECKOUT
"""

import argparse
import csv
import json
import math
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hack.cluster import data, images
from hack.cluster.paths import DATA, ROOT
from hack.cluster.shell import ClusterError, run, step
from proctor.api.base import API_VERSION
from proctor.benchmarks.frontier_engineering import tables

TOLERANCE = 1e-9
IMAGES = {"driver": "driver", "main": "main-light"}  # by environment
NAME = "baselines"


def expected_scores() -> dict[str, float]:
    with (ROOT / "tests/data/frontier-engineering/baseline-scores.csv").open() as file:
        scores = {row["task"]: float(row["score"]) for row in csv.DictReader(file)}
    return {
        task: score for task, score in scores.items() if tables.listed_tasks()[task].environment in IMAGES
    }


def load_images() -> dict[str, str]:
    names = {environment: f"frontier-engineering-{folder}:local" for environment, folder in IMAGES.items()}
    for environment, folder in IMAGES.items():
        with step(f"Building and loading {names[environment]}"):
            images.build_and_load(names[environment], ROOT / "images/frontier-engineering" / folder)
    return names


@contextmanager
def own_namespace() -> Iterator[str]:
    """With the claim `data`, and a folder of the same name on it."""
    namespace = f"{NAME}-{uuid.uuid4().hex[:8]}"
    volume, claim = data.claim_manifests(namespace)
    run("kubectl", "create", "namespace", namespace)
    try:
        apply(namespace, volume, claim)
        yield namespace
    finally:
        run("kubectl", "delete", f"namespace/{namespace}", f"pv/{volume['metadata']['name']}", "--wait=false")
        shutil.rmtree(DATA / namespace, ignore_errors=True)


def apply(namespace: str, *objects: dict[str, Any]) -> None:
    listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    run("kubectl", "apply", f"--namespace={namespace}", "--filename=-", stdin=listing)


def get(namespace: str, what: str) -> Any:
    return json.loads(run("kubectl", "get", f"--namespace={namespace}", what, "--output=json"))


def start(namespace: str, checkout: Path, by_environment: dict[str, str], tasks: list[str]) -> None:
    run("rsync", "--archive", "--mkpath", "--exclude=.venvs", f"{checkout}/", DATA / namespace / "checkout")
    source, storage = (
        {"persistentVolumeClaim": {"claimName": "data", "path": f"{namespace}/{folder}"}}
        for folder in ("checkout", "storage")
    )
    benchmark = {"format": "FrontierEngineering", "source": source, "storage": storage}
    evaluation = {"benchmarkRef": {"name": NAME}, "tasks": {"ids": tasks}, "agent": {"baseline": "Untouched"}}
    common = {"apiVersion": API_VERSION, "metadata": {"name": NAME}}
    apply(
        namespace,
        common | {"kind": "Benchmark", "spec": benchmark | {"images": {"byEnvironment": by_environment}}},
        common | {"kind": "EvaluationRun", "spec": evaluation | {"retries": {"limit": 0}}},
    )


def await_results(namespace: str) -> dict[str, Any]:
    while True:
        status = get(namespace, f"evaluationrun/{NAME}").get("status", {})
        headline = status.get("conditions", [{}])[0]
        if status.get("phase") in ("Succeeded", "Failed") or headline.get("reason") == "BenchmarkFailed":
            results = {item["spec"]["task"]: item["spec"] for item in get(namespace, "taskresults")["items"]}
            if not results:
                raise ClusterError(f"The run did not start: {headline.get('message')}")
            return results
        time.sleep(5)


def compare(expected: dict[str, float], results: dict[str, Any]) -> bool:
    matches = 0
    print(f"{'task':<46}{'expected':<24}{'verified':<24}relative difference")
    for task, score in expected.items():
        verified = results[task].get("score", math.nan)
        difference = abs((verified - score) / score)
        matches += difference <= TOLERANCE
        print(f"{task:<46}{score:<24}{verified:<24}{difference:.1e} {results[task].get('message', '')}")
    print(f"{matches} of {len(expected)} are within {TOLERANCE}.")
    return matches == len(expected)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of EinsiaLab/Frontier-Engineering, at ca18766")
    checkout, expected = parser.parse_args().checkout.resolve(), expected_scores()
    if not (checkout / "benchmarks").is_dir():
        parser.error(f"{checkout} has no benchmarks folder")
    by_environment = load_images()
    with own_namespace() as namespace, step(f"Running {len(expected)} tasks in the namespace {namespace}"):
        start(namespace, checkout, by_environment, list(expected))
        matched = compare(expected, await_results(namespace))
    sys.exit(0 if matched else 1)


if __name__ == "__main__":
    try:
        main()
    except ClusterError as error:
        sys.exit(str(error))
