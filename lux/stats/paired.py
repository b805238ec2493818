"""The difference between two measurements of the same cases."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from lux.stats.bounds import UNIT, lower_bound, upper_bound
from lux.stats.sample import mean

_RISK = 0.05


@dataclass(frozen=True, slots=True)
class Difference:
    """A mean difference with its two-sided interval, from `n` independent pairs."""

    estimate: float
    lower: float
    upper: float
    n: int
    level: float
    decisive: bool
    """The interval leaves out zero."""


def paired_difference(differences: Collection[float], claims: int = 1) -> Difference | None:
    """Of values from 0 to 1. The intervals of `claims` differences hold together 95% of the time."""
    alpha = _RISK / claims
    lower = lower_bound(differences, alpha / 2, "dirichlet", UNIT.differences)
    upper = upper_bound(differences, alpha / 2, "dirichlet", UNIT.differences)
    if lower is None or upper is None:
        return None
    return Difference(mean(differences), lower, upper, len(differences), 1 - alpha, lower > 0 or upper < 0)
