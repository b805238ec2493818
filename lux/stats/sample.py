"""Observations in a form that does not depend on their order."""

from __future__ import annotations

import math
from collections.abc import Collection
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
NORMAL = NormalDist()


def mean(values: Collection[float]) -> float:
    return math.fsum(values) / len(values)


def ordered(values: Collection[float]) -> Vector:
    result = np.sort(np.fromiter(values, np.float64, len(values)))
    if len(result) and not (math.isfinite(result[0]) and math.isfinite(result[-1])):
        raise ValueError("Observations must be finite numbers.")
    return result


def z_score(alpha: float) -> float:
    """The point that a standard normal variable passes with probability `alpha`."""
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha}.")
    return -NORMAL.inv_cdf(alpha)
