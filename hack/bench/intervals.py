"""How often the 95% intervals hold the true mean, in seeded simulations whose truth is known exactly."""

import random
import statistics
from collections.abc import Callable
from typing import NamedTuple

from proctor.api.base import Json
from proctor.cli.study.statistics import estimate

SIZES = (5, 20, 97)


class Population(NamedTuple):
    draw: Callable[[random.Random], float]  # one task's value
    mean: float
    bounds: tuple[float, float] = (0, 1)


def _clustered(noise: random.Random) -> float:
    chance = noise.betavariate(0.4, 0.6)
    return statistics.fmean(noise.random() < chance for _ in range(3))


def _mostly_high(noise: random.Random, skill: float, failures: float) -> float:
    return noise.betavariate(skill, 1) * (noise.random() > failures)


def _paired(noise: random.Random) -> float:
    chance = noise.random()
    return float(noise.random() < chance**0.6) - (noise.random() < chance)


POPULATIONS = {
    "half_pass": Population(lambda noise: noise.random() < 0.5, 0.5),
    "fifth_pass": Population(lambda noise: noise.random() < 0.2, 0.2),
    "twentieth_pass": Population(lambda noise: noise.random() < 0.05, 0.05),
    "three_attempts": Population(_clustered, 0.4),
    "partial_credit": Population(lambda noise: _mostly_high(noise, 8, 0.08), 8 / 9 * 0.92),
    "paired_pass": Population(_paired, 1 / 1.6 - 1 / 2, (-1, 1)),
    "paired_partial": Population(
        lambda noise: _mostly_high(noise, 8, 0.05) - _mostly_high(noise, 6, 0.1),
        8 / 9 * 0.95 - 6 / 7 * 0.9,
        (-1, 1),
    ),
}


def coverage(name: str, tasks: int, samples: int) -> float:
    population, noise, held = POPULATIONS[name], random.Random(f"{name} {tasks}"), 0
    for _ in range(samples):
        interval = estimate([float(population.draw(noise)) for _ in range(tasks)], population.bounds).interval
        assert interval
        held += interval[0] <= population.mean <= interval[1]
    return held / samples


def intervals() -> Json:
    return {
        f"coverage_{name}_{tasks}": coverage(name, tasks, 4000) for name in POPULATIONS for tasks in SIZES
    }
