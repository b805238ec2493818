"""The distribution of a mean under Dirichlet weights, by the saddlepoint formula r*.

One evaluation is one pass over the values. Unlike a normal approximation, it stays accurate when a
single rare loss carries most of the variance.
"""

from __future__ import annotations

import math

import numpy as np

from lux.stats.roots import crossing
from lux.stats.sample import Vector, z_score

_TILTS = (-30.0, 30.0)
_NEAR_THE_CENTRE = 1e-4


class WeightedMean:
    """The mean of ascending `values`, not all equal, under Dirichlet(`counts`) weights."""

    def __init__(self, values: Vector, counts: Vector) -> None:
        self._least = float(values[0])
        self._width = float(values[-1]) - self._least
        self._scaled = (values - self._least) / self._width
        self._rest = 1 - self._scaled
        self._counts = counts
        self._total = float(counts.sum())
        centred = self._scaled - self._sum(self._scaled) / self._total
        squares = centred * centred
        self._spread = math.sqrt(self._sum(squares))
        self._z_at_centre = -self._sum(squares * centred) / self._spread**3 / 3

    def quantile(self, alpha: float) -> float:
        z = z_score(alpha)
        guess = math.log1p(abs(z) / self._spread)
        tilt = crossing(lambda t: self._z(t) - z, guess, guess / 4 + 1e-6, _TILTS, 1e-6)
        return self._point(tilt)

    def at_most(self, point: float) -> float:
        """The chance that the mean is at most `point`."""
        tilt = crossing(lambda t: point - self._point(t), 0, 1 / self._spread, _TILTS, 1e-11)
        return math.erfc(self._z(tilt) / math.sqrt(2)) / 2

    def _weights(self, tilt: float) -> Vector:
        # Each tilt is the saddlepoint of one point, so a quantile needs one search and not two nested ones.
        weights = 1 / (self._rest + math.exp(tilt) * self._scaled)
        return weights * (self._total / self._sum(weights))

    def _point(self, tilt: float) -> float:
        return self._least + self._width * self._sum(self._weights(tilt) * self._scaled) / self._total

    def _z(self, tilt: float) -> float:
        excess = np.maximum(self._weights(tilt) - 1, 1e-15 - 1)
        r = math.copysign(math.sqrt(max(2 * self._sum(excess - np.log1p(excess)), 0)), tilt)
        if abs(r) < _NEAR_THE_CENTRE:
            return r + self._z_at_centre
        return r + math.log(math.sqrt(self._sum(excess * excess)) / abs(r)) / r

    def _sum(self, terms: Vector) -> float:
        # Not `@`: BLAS rounds differently with the number of threads, and a decision must replay.
        return float(np.add.reduce(self._counts * terms))
