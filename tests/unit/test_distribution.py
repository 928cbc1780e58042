"""The wheel, away from the checkout."""

import json
import subprocess
import sys
import sysconfig
import tomllib
import zipfile

import yaml

from hack.cluster.paths import ROOT
from tests.support.command_line import proctor


def test_the_wheel_runs_the_command_line_with_its_data_tables(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    (tmp_path / "scores.csv").write_text("task,score\nComputerSystems/MallocLab,96\n")
    arguments = [
        "score",
        "frontier-engineering",
        "scores.csv",
        "--set",
        "v1_lite",
        "--podium",
        "2026-04",
        "-o",
        "json",
    ]
    # With -S the dependencies are on the path, and the link to the checkout among them is not followed.
    output = subprocess.check_output(
        [sys.executable, "-S", "-c", "from proctor.cli.main import main; main()", *arguments],
        cwd=tmp_path,
        env={"PYTHONPATH": f"{tmp_path / 'site'}:{sysconfig.get_path('purelib')}"},
    )
    assert json.loads(output)["score"] == 96


def test_the_package_the_chart_and_the_command_have_one_version():
    chart = yaml.safe_load((ROOT / "charts/proctor/Chart.yaml").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert chart["version"] == chart["appVersion"] == project["version"]
    assert proctor("--version").stdout == f"proctor {project['version']}\n"
