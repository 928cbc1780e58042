"""A run's trials as Harbor keeps them, with its metrics beside them."""

import json
from pathlib import Path

from proctor.api.catalog import Catalog
from proctor.api.result import ResultSpec
from proctor.benchmarks.harbor.rewards import KEY_PREFIX
from proctor.benchmarks.interface import Examined, Leaderboard

ATTEMPTS_APART = False


def write_verdict(result: ResultSpec, trial: Path) -> dict[str, float] | None:
    if result.score is None:
        return None
    listed = {name: value for name, value in result.details.items() if name.startswith(KEY_PREFIX)}
    rewards = {name.removeprefix(KEY_PREFIX): float(value) for name, value in listed.items()}
    rewards["reward"] = result.score
    if not any((trial / "verifier").iterdir()):
        (trial / "verifier/reward.json").write_text(json.dumps(rewards))
    return rewards


def write_summary(examined: Examined, folder: Path, home: Path) -> None:
    status = examined.status.model_dump(
        include={"metrics", "categories", "counts", "notes", "final", "departures"}
    )
    (folder / "metrics.json").write_text(json.dumps(status, indent=2) + "\n")


def leaderboard(catalog: Catalog) -> Leaderboard | None:
    return None
