"""The percentile bootstrap of a mean. Approximate: it cannot see a rare loss that the sample missed."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from lux.stats.sample import Vector, ordered, z_score

RESAMPLES = 2000
FEWEST_OBSERVATIONS = 5
_MOST_DRAWN_SINGLY = 1000
_BINS = 128
THIN_TAIL = 10 / RESAMPLES


def lower_bound(values: Collection[float], alpha: float, seed: int = 0) -> float | None:
    """None if there are too few observations to resample."""
    z = z_score(alpha)
    sample = ordered(values)
    if len(sample) < FEWEST_OBSERVATIONS:
        return None
    if sample[0] == sample[-1]:
        return float(sample[0])
    random = np.random.default_rng(seed % 2**64)
    draw = _means if len(sample) <= _MOST_DRAWN_SINGLY else _binned_means
    means = np.sort(draw(sample, random))
    bound = float(means[int(alpha * (RESAMPLES - 1))])
    if alpha >= THIN_TAIL:
        return bound
    # So few resamples lie this far out that a stricter level would stop moving the bound.
    return min(bound, float(sample.mean() - z * sample.std() / math.sqrt(len(sample))))


def _means(sample: Vector, random: np.random.Generator) -> Vector:
    means: Vector = sample[random.integers(len(sample), size=(RESAMPLES, len(sample)))].mean(axis=1)
    return means


def _binned_means(sample: Vector, random: np.random.Generator) -> Vector:
    """Draw how often each narrow bin is picked, and add the little variance within bins as normal noise."""
    n = len(sample)
    by_count = np.arange(_BINS) * n // _BINS
    by_width = np.searchsorted(sample, np.linspace(sample[0], sample[-1], _BINS))
    starts = np.union1d(by_count, by_width)
    sizes = np.diff(starts, append=n)
    centres = np.add.reduceat(sample, starts) / sizes
    variances = np.add.reduceat((sample - np.repeat(centres, sizes)) ** 2, starts) / sizes
    picks = random.multinomial(n, sizes / n, size=RESAMPLES)
    noise = np.sqrt((picks * variances).sum(axis=1)) * random.standard_normal(RESAMPLES)
    means: Vector = ((picks * centres).sum(axis=1) + noise) / n
    return means
