"""Each trial's reward file and artifacts, as Harbor leaves them."""

import json
from pathlib import Path

from proctor.api.catalog import Catalog, Task
from proctor.api.report import REWARD_PREFIX
from proctor.api.result import ResultSpec
from proctor.benchmarks.harbor.details import DECLARED, SUBMISSION, HarborDetails
from proctor.benchmarks.interface import ExportedRun, Leaderboard, Results, TaskMedal
from proctor.benchmarks.void_logs import set_aside

ATTEMPTS_APART = False
FULL_SCORE = 1.0
DIAGNOSTICS = ()


def write_verdict(result: ResultSpec, trial: Path) -> dict[str, float] | None:
    _place_declared_artifacts(trial / "artifacts")
    if result.score is None or result.is_void:
        of_steps = list(trial.glob("steps/*/verifier")) if result.is_void else []
        for verifier in (trial / "verifier", *of_steps):
            if any(verifier.glob("reward.*")):
                set_aside(verifier)
    if result.score is None:
        return None
    rewards = {}
    for name, value in result.details.items():
        if name.startswith(REWARD_PREFIX):
            rewards[name.removeprefix(REWARD_PREFIX)] = float(value)
    rewards["reward"] = result.score
    if not any((trial / "verifier").iterdir()):
        (trial / "verifier/reward.json").write_text(json.dumps(rewards))
    return rewards


def has_sealed_tests(task: Task) -> bool:
    return HarborDetails.model_validate(task.details).sealed


def place_of(name: str) -> str:
    return name.replace(f"artifacts{SUBMISSION}/{DECLARED}/", "artifacts/", 1)


def write_summary(exported: ExportedRun, folder: Path) -> None:
    """Harbor's summary is the job's result.json, which every export has."""


def leaderboard(catalog: Catalog) -> Leaderboard | None:
    """Harbor is a format of many suites, and none of their results are kept here."""
    return None


def task_medals(catalog: Catalog, results: Results) -> list[TaskMedal]:
    return []


def _place_declared_artifacts(artifacts: Path) -> None:
    """Moves the task's artifacts out of the submission, to their own paths, where Harbor keeps them."""
    declared = artifacts / SUBMISSION.lstrip("/") / DECLARED
    if declared.is_symlink() or not declared.is_dir():
        return
    for path in list(declared.iterdir()):
        if not path.is_symlink() and not (artifacts / path.name).exists():
            path.rename(artifacts / path.name)
