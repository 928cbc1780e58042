"""Where each task stands: against its shipped program, and against the podium."""

import math
from dataclasses import dataclass

from proctor.api.catalog import Catalog
from proctor.benchmarks.frontier_engineering import scoring, tables
from proctor.benchmarks.interface import Results

_TOLERANCE = 1e-4  # most published scores have four decimals


@dataclass(frozen=True)
class TaskMedal:
    task: str
    timed: bool
    baseline: float | None  # the shipped program's score here
    published_baseline: float | None
    score: float | None
    medal: str | None
    thresholds: dict[str, float]  # gold first

    @property
    def next_medal(self) -> str | None:
        """Thresholds can be equal, so this is the best one that the least gain would win."""
        if self.score is None:
            return None
        above = {medal: least for medal, least in self.thresholds.items() if least > self.score}
        return min(above, key=above.__getitem__, default=None)

    @property
    def distance(self) -> float | None:
        return self.thresholds[self.next_medal] - (self.score or 0) if self.next_medal else None

    @property
    def baseline_differs(self) -> bool:
        here, there = self.baseline, self.published_baseline
        return here is not None and there is not None and not agrees(here, there)


def agrees(score: float | None, published: float) -> bool:
    return score is not None and math.isclose(score, published, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE)


def task_medals(catalog: Catalog, results: Results) -> list[TaskMedal]:
    podium, timed = catalog.details.get("podium"), {task.id for task in catalog.tasks if task.timed}
    rows = []
    for task, attempts in results.items():
        baselines = [each.baseline for each in attempts if each and each.baseline is not None]
        score = scoring.mean_of_attempts(attempts)
        rows.append(
            TaskMedal(
                task=task,
                timed=task in timed,
                baseline=scoring.mean(baselines) if baselines else None,
                published_baseline=tables.baselines(podium).get(task) if podium else None,
                score=score,
                medal=scoring.medal_of(task, score, podium),
                thresholds=tables.thresholds(podium).get(task, {}) if podium else {},
            )
        )
    return rows
