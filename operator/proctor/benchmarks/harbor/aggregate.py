"""Harbor's metrics: the mean reward over all attempts, with none as 0, and pass@k."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from proctor.api.catalog import Catalog
from proctor.api.report import Outcome
from proctor.api.run import RunSpec
from proctor.benchmarks.interface import Graded, Results, Scoreboard, all_stand
from proctor.reasons import Reason, policy_of

METRIC_DEFINITION = "harbor-mean-reward"

Attempts = Sequence[Graded | None]


def aggregate(catalog: Catalog, run: RunSpec, results: Results) -> Scoreboard:
    ended = [result for attempts in results.values() for result in attempts if result]
    scores = [result.score for result in ended if result.score is not None]
    several = sum(result.reason == Reason.SEVERAL_REWARDS for result in ended)
    metrics = {"score": _mean(results.values())}
    if not several and set(scores) <= {0, 1}:
        metrics |= {f"passAt{k}": _pass_at(k, results.values()) for k in _sample_sizes(run.attempts)}
    by_category = defaultdict(list)
    for task in catalog.tasks:
        if task.category and task.id in results:
            by_category[task.category].append(results[task.id])
    expected = len(results) * run.attempts
    return Scoreboard(
        metrics=metrics,
        final=all_stand(results, stands),
        categories={name: _mean(by_category[name]) for name in sorted(by_category)[:100]},
        counts={"expected": expected, "rewarded": len(scores), "withoutReward": len(ended) - len(scores)},
        notes=_notes(len(ended) - len(scores), several),
    )


POLICIES = {METRIC_DEFINITION: aggregate}


def stands(result: Graded) -> bool:
    """Whether the result is the agent's own doing."""
    failed_by_itself = result.outcome is Outcome.AGENT_FAILED and policy_of(result.reason).allows_final
    return result.outcome is Outcome.SCORED or failed_by_itself


def _mean(tasks: Iterable[Attempts]) -> float:
    rewards = [(result.score or 0.0) if result else 0.0 for attempts in tasks for result in attempts]
    return math.fsum(rewards) / len(rewards)


def _sample_sizes(attempts: int) -> list[int]:
    """As in Harbor: the powers of two and the multiples of five."""
    return [k for k in range(2, attempts + 1) if k.bit_count() == 1 or k % 5 == 0]


def _pass_at(k: int, tasks: Iterable[Attempts]) -> float:
    chances = []
    for attempts in tasks:
        failures = sum(not (result and result.score) for result in attempts)
        chances.append(1 - math.comb(failures, k) / math.comb(len(attempts), k))
    return math.fsum(chances) / len(chances)


def _notes(without_reward: int, several: int) -> list[str]:
    notes = []
    if without_reward:
        notes.append(f"{without_reward} attempt(s) ended with no reward: as in Harbor, they count as 0.")
    if several:
        notes.append(
            f"{several} attempt(s) have several rewards. Their score is the one named reward, or else the"
            " mean of all; Harbor itself gives a mean per key."
        )
    return notes
