"""A FrontierChallenge task's Pod volumes in a folder, for tests of staging and grading without a cluster."""

import shutil
from pathlib import Path

from proctor.api.plan import Phase, Plan
from proctor.benchmarks.pod_interface import PodFolders
from proctor.inside import paths


def pod_in(folder):
    names = ("tools", "files", "submission", "private", "preflight", "logs")
    for name in (*names, "logs/verifier"):
        (folder / name).mkdir(parents=True)
    return PodFolders(**{name: folder / name for name in names})


def plan_for(task, stage, upstream=None, **fields):
    return Plan(
        format="FrontierChallenge",
        stage=stage,
        task=task,
        attempt=1,
        try_number=1,
        phases=[Phase(stage=stage, timeout_seconds=getattr(task, stage).timeout_seconds, upstream=upstream)],
        storage={"persistentVolumeClaim": {"claimName": "data"}},
        folder="runs/test",
        **fields,
    )


def place(placements, tools, root):
    """Does the placements below `root`, and returns every file there by its path in the image."""
    for placement in placements:
        source, target = tools / Path(placement.source).relative_to(paths.TOOLS), root / placement.target[1:]
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, dirs_exist_ok=True)
        else:
            shutil.copy(source, target)
    return {f"/{name}": content for name, content in files_in(root).items()}


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
