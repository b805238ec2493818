"""Statistics of a two-by-two table, and their bootstrap. They are ratios, so no bound on a mean fits them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lux.stats.bootstrap import FEWEST_OBSERVATIONS, RESAMPLES, THIN_TAIL
from lux.stats.sample import Vector, z_score

TRUE_PASS, FALSE_FAIL, FALSE_PASS, TRUE_FAIL = range(4)
Statistic = Callable[[Vector], Vector]
"""Takes tables whose last axis is those four cells."""


def _ratio(top: Vector, bottom: Vector) -> Vector:
    """0 where it is undefined: a judge earns nothing by passing nothing."""
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), 0.0)


def kappa(tables: Vector) -> Vector:
    tp, fn, fp, tn = np.moveaxis(tables, -1, 0)
    return _ratio(2 * (tp * tn - fn * fp), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def precision(tables: Vector) -> Vector:
    tp, _, fp, _ = np.moveaxis(tables, -1, 0)
    return _ratio(tp, tp + fp)


def f1(tables: Vector) -> Vector:
    tp, fn, fp, _ = np.moveaxis(tables, -1, 0)
    return _ratio(2 * tp, 2 * tp + fn + fp)


def lower_bound(rows: Vector, statistic: Statistic, alpha: float, seed: int = 0) -> float | None:
    """The percentile bootstrap of `statistic` on the sum of `rows`, one for each independent observation."""
    z = z_score(alpha)
    if len(rows) < FEWEST_OBSERVATIONS:
        return None
    # Few rows differ, and drawing how often each kind is picked does not depend on their order.
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    picks = np.random.default_rng(seed % 2**64).multinomial(len(rows), counts / len(rows), size=RESAMPLES)
    drawn = np.sort(statistic(picks @ kinds))
    bound = float(drawn[int(alpha * (RESAMPLES - 1))])
    if alpha >= THIN_TAIL:
        return bound
    return min(bound, float(statistic(counts @ kinds) - z * drawn.std()))
