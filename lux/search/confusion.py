"""A judge's verdicts against the labels, as one two-by-two table a cluster."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from lux.stats import confusion
from lux.stats.confusion import FALSE_FAIL, FALSE_PASS, TRUE_FAIL, TRUE_PASS, Statistic
from lux.stats.sample import Vector

AGREEMENT = "grader.agreement"
RATIOS: Mapping[str, Statistic] = {
    "grader.kappa": confusion.kappa,
    "grader.precision": confusion.precision,
    "grader.f1": confusion.f1,
}
BY_LABEL = ("grader.recall", "grader.false_negative_rate", "grader.false_positive_rate")
"""Only the cases with one of the two labels have these."""

Cells = Mapping[tuple[str, str, str, int], int]
"""The cell of each unit."""


def cell(good: bool, agrees: bool) -> int:
    if good:
        return TRUE_PASS if agrees else FALSE_FAIL
    return TRUE_FAIL if agrees else FALSE_PASS


def cell_of(metrics: Mapping[str, float]) -> int:
    return cell("grader.recall" in metrics, bool(metrics[AGREEMENT]))


def is_good(cell: int) -> bool:
    return cell in (TRUE_PASS, FALSE_FAIL)


def tables(cells: Cells, clusters: Iterable[str]) -> Vector:
    """A row for each cluster. A case counts once, however many units it has."""
    units = Counter(key[:2] for key in cells)
    rows = {cluster: [0.0] * 4 for cluster in clusters}
    for key in sorted(cells):
        rows[key[0]][cells[key]] += 1 / units[key[:2]]
    return np.array(list(rows.values()))


def ratio(name: str, cells: Cells) -> float:
    return float(RATIOS[name](tables(cells, sorted({key[0] for key in cells})).sum(axis=0)))
