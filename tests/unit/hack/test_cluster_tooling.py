"""The parts of the local cluster's tooling that need no cluster."""

import dataclasses
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hack.cluster import builder, cache, node, requirements
from hack.cluster.daemons import Daemons
from hack.cluster.paths import ROOT
from hack.cluster.shell import ClusterError


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("python", "docker.io/library/python:latest"),
        ("python:3.12-slim", "docker.io/library/python:3.12-slim"),
        ("team/task:1", "docker.io/team/task:1"),
        ("localhost/task", "localhost/task:latest"),
        ("registry.example/a/b:1", "registry.example/a/b:1"),
        ("registry:5000/task", "registry:5000/task:latest"),
    ],
)
def test_image_names_are_completed_as_kubernetes_does(name, expected):
    assert builder.full_name(name) == expected


def test_a_context_without_a_dockerfile_is_named(tmp_path):
    with pytest.raises(ClusterError, match=f"{tmp_path}/Dockerfile does not exist"):
        builder.build("image", tmp_path)


def test_a_cached_folder_is_filled_once_per_recipe_and_afresh_after_an_interruption(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHE", tmp_path)
    fills = []

    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.cached_folder("tools", ["a=1"], interrupted)
    first, again, other = (
        cache.cached_folder("tools", [spec], fills.append) for spec in ("a=1", "a=1", "a=2")
    )

    assert first == again
    assert fills == [first, other]
    assert not (first / "half").exists()


@pytest.mark.parametrize(("platform", "user", "cause"), [("darwin", 0, "Linux"), ("linux", 1000, "root")])
def test_an_unfit_machine_is_pointed_to_the_documented_kind_route(monkeypatch, platform, user, cause):
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(os, "geteuid", lambda: user)

    with pytest.raises(ClusterError, match=f'(?s)needs {cause}.*"On kind" in docs/local-cluster.md'):
        requirements.check()
    assert "\n## On kind\n" in (ROOT / "docs/local-cluster.md").read_text()


@pytest.mark.skipif(not Path("/proc").exists(), reason="needs Linux")
def test_a_process_that_inherited_a_dead_nodes_id_is_not_taken_for_the_node():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        record = node.Node(process.pid, node._birth(process.pid), link_number=0, cgroups=[])
        assert record.is_running
        assert not dataclasses.replace(record, pid=os.getpid()).is_running
    assert not record.is_running


@pytest.mark.skipif(sys.platform != "linux", reason="needs setpriv")
def test_waiting_ends_with_the_log_of_a_daemon_that_failed(tmp_path):
    daemons = Daemons(tmp_path)
    daemons.start("sleep", {"no-such-flag": 1})

    with pytest.raises(ClusterError, match=r"(?s)sleep ended.*no-such-flag"):
        daemons.wait_for("nothing", lambda: False)


def test_the_images_lock_file_satisfies_the_projects_dependencies():
    lines = (ROOT / "images/proctor/requirements.txt").read_text().splitlines()
    pins = dict(line.split("==") for line in lines if "==" in line)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]

    for requirement in map(Requirement, project["dependencies"]):
        pin = pins.get(canonicalize_name(requirement.name))
        assert pin, f"{requirement} is not in the image. Run `make lock`."
        assert pin in requirement.specifier, f"{requirement} is locked at {pin}. Run `make lock`."
