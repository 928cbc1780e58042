"""Compares the rewards of Oracle and Untouched with those of Harbor's own oracle and nop, on Docker.

Each argument is a task, or a folder of tasks. With none, the project's own cases are compared.
Each side builds its own images, and may download from PyPI and Debian for that. The base images of tasks
that are named are replaced by offline-base/, and templates get made-up values.
"""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

from hack.cluster import builder, lifecycle, mirror, registry, release, stand_ins, way_out
from hack.cluster.shell import step
from hack.harbor_checks import harbor, site
from hack.harbor_checks.docker import Docker, private_docker
from hack.testbed.harbor_cases import copy_cases
from proctor.benchmarks.task_folder.config import COMPOSE_FILE
from proctor.benchmarks.task_folder.discovery import find_task_folders

AGENTS = {"Oracle": "oracle", "Untouched": "nop"}
_OFFLINE_BASE = "localhost/offline-base:latest"
_PACKAGE_HOSTS = ["pypi.org", "deb.debian.org"]
_IMAGE = r"""["']?([-.\w]+[:/][-.\w:/]+)(?=["'\s]|$)"""
_IMAGE_AFTER = {
    "*Dockerfile*": r"(?:FROM\s+(?:--\S+\s+)*|COPY\s.*--from=)",
    COMPOSE_FILE: r"image:\s*",
    "task.toml": r"docker_image\s*=\s*",
}

Rewards = dict[tuple[str, str], float | None]  # by task and baseline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, nargs="*")
    folders = [task for path in parser.parse_args().tasks for task in find_task_folders(path.resolve())]
    hosts = [*_PACKAGE_HOSTS, *(host for host in way_out.hosts() if host not in mirror.MIRRORED)]
    with tempfile.TemporaryDirectory() as scratch:
        dataset = Path(scratch, "tasks")
        for folder in folders:
            shutil.copytree(folder, dataset / folder.name, symlinks=True)
        if not folders:
            copy_cases(dataset)
        bases = _offline_bases(dataset) if folders else {name: name for name in stand_ins.USUAL}
        values = _made_up_values(dataset)
        with step("Running Proctor"):
            ours = _proctors_rewards(dataset, values, bases, hosts)
        with step("Running Harbor"), private_docker(hosts) as docker:
            theirs = _harbors_rewards(dataset, values, bases, docker)
    for task, baseline in sorted(ours):
        reference, proctor = theirs.get((task, baseline)), ours[task, baseline]
        mark = "" if reference == proctor else "differ"
        print(f"{task:50}{baseline:11}Harbor {reference!s:22}Proctor {proctor!s:22}{mark}")
    same = sum(reward is not None and reward == theirs.get(key) for key, reward in ours.items())
    print(f"{same} of {len(ours)} rewards are there on both sides, and the same.")
    sys.exit(same != len(ours))


def _made_up_values(dataset: Path) -> dict[str, str]:
    texts = (file.read_text() for name in ("task.toml", COMPOSE_FILE) for file in dataset.rglob(name))
    return {name: "made-up" for text in texts for name in re.findall(r"\$\{(\w+_KEY)\}", text)}


def _offline_bases(dataset: Path) -> dict[str, str]:
    """The stand-in for each image that the tasks name. A stage's name has neither a tag nor a path."""
    with step(f"Building {_OFFLINE_BASE}"):
        builder.build(_OFFLINE_BASE, Path(__file__).with_name("offline-base"))
    names = (
        name
        for files, start in _IMAGE_AFTER.items()
        for file in dataset.rglob(files)
        if file.is_file()
        for name in re.findall(rf"(?mi)^\s*{start}{_IMAGE}", file.read_text())
    )
    return dict.fromkeys(names, _OFFLINE_BASE)


def _proctors_rewards(
    dataset: Path, values: dict[str, str], bases: dict[str, str], hosts: list[str]
) -> Rewards:
    """The first run builds the images. The second has them, and so runs closed, as Harbor's containers do."""
    rewards: Rewards = {}
    with site.own_namespace() as namespace:

        def run_baseline(baseline: str) -> None:
            site.start_run(namespace, AGENTS[baseline], {"agent": {"baseline": baseline}, "parallelism": 3})
            for task, result in site.await_results(namespace, AGENTS[baseline]).items():
                rewards[task, baseline] = result.get("score")
                if result["message"]:
                    print(f"{task}, {baseline}: {result['message']}", flush=True)

        given = [{"name": name, "value": value} for name, value in values.items()]
        empty = {"repository": f"{registry.MAIN.host}/{namespace}"}
        try:
            _reach(hosts)
            for name, image in bases.items():
                mirror.put(name, builder.image_id(image))
            site.add_benchmark(namespace, dataset, {"images": empty, "templateValues": given})
            run_baseline("Untouched")
            _reach([])
            run_baseline("Oracle")
        finally:
            lifecycle.up()  # closed, and with its usual stand-ins
    return rewards


def _reach(hosts: list[str]) -> None:
    way_out.lead_to(hosts)
    release.build_and_load().install()


def _harbors_rewards(dataset: Path, values: dict[str, str], bases: dict[str, str], docker: Docker) -> Rewards:
    for name, image in bases.items():
        docker.load(image, name)
    for file in dataset.rglob("task.toml"):  # to enforce these, Harbor would pull an image
        file.write_text(
            re.sub(r'(?m)^(allow_internet = false|network_mode = "no-network")', "", file.read_text())
        )
    rewards: Rewards = {}
    for baseline, agent in AGENTS.items():
        jobs = dataset.with_name(agent)
        options = [f"--path={dataset}", f"--agent={agent}", f"--jobs-dir={jobs}", "--n-concurrent=2", "--yes"]
        harbor.command(docker, "run", *options, values=values)
        rewards |= {(task, baseline): reward for task, reward in harbor.rewards_in(jobs).items()}
    return rewards


if __name__ == "__main__":
    main()
