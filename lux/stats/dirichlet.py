"""Gaffke's bound on the mean of bounded observations.

One imagined worst case joins the sample. The p-value of "the mean is at most m" is the chance that a
uniformly random weighting of the sample is at most m. On pass/fail differences at m = 0 this is
McNemar's exact test, and on one pass rate it is the Clopper-Pearson bound.
"""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from lux.stats.roots import crossing
from lux.stats.saddlepoint import WeightedMean
from lux.stats.sample import Vector, ordered

# The exact recursion takes wins × losses steps, so it serves every sample of under 1,000.
MOST_EXACT_STEPS = 250_000


def p_value(values: Collection[float], at_most: float = 0.0, worst: float = -1.0) -> float:
    """Against the hypothesis that the true mean is `at_most` or less. No value can be below `worst`."""
    sample = _with_worst(values, worst)
    if _steps(sample, at_most) > MOST_EXACT_STEPS:
        return _grouped(sample).at_most(at_most)
    return _exact(sample, at_most)


def lower_bound(values: Collection[float], alpha: float, worst: float = -1.0, *, exact: bool = True) -> float:
    """The largest m whose p-value is at most `alpha`. Without `exact`, the saddlepoint value at any size."""
    sample = _with_worst(values, worst)
    best = float(sample[-1])
    if best == worst:
        return worst
    estimate = _grouped(sample).quantile(alpha)
    if not exact or _steps(sample, estimate) > MOST_EXACT_STEPS:
        return estimate
    width = best - worst
    step = width / len(sample) / 50
    return crossing(lambda m: _exact(sample, m) - alpha, estimate, step, (worst, best), width * 1e-11)


def sign_test(wins: int, losses: int) -> float:
    """The chance of `losses` or fewer in `wins + losses` tosses of a fair coin."""
    tosses = wins + losses
    ways = term = 1
    for count in range(losses):
        term = term * (tosses - count) // (count + 1)
        ways += term
    return ways / (1 << tosses)


def _with_worst(values: Collection[float], worst: float) -> Vector:
    sample = ordered(values)
    if not math.isfinite(worst) or (len(sample) and sample[0] < worst):
        raise ValueError(f"The worst case, {worst}, must be finite and no greater than any observation.")
    return np.concatenate(([worst], sample))


def _grouped(sample: Vector) -> WeightedMean:
    values, counts = np.unique(sample, return_counts=True)
    return WeightedMean(values, counts.astype(np.float64))


def _steps(sample: Vector, point: float) -> int:
    return int(np.count_nonzero(sample > point)) * int(np.count_nonzero(sample < point))


def _exact(sample: Vector, point: float) -> float:
    wins: list[float] = (sample[sample > point] - point).tolist()
    losses: list[float] = (point - sample[sample < point]).tolist()
    if wins and losses and wins[0] == wins[-1] == losses[0] == losses[-1]:
        return sign_test(len(wins), len(losses) - 1)
    # Wins and losses are exponential clocks that run down against each other, one pair at a time.
    # row[j] is the chance that the first j + 1 losses outlast the wins so far.
    row = [1.0] * len(losses)
    chance = 1.0
    for win in wins:
        chance = 0.0
        for j, loss in enumerate(losses):
            chance = row[j] = (loss * row[j] + win * chance) / (win + loss)
    return chance
