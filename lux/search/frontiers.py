"""Pareto frontiers: the candidates that no other matches everywhere and beats somewhere.

A missing entry is neither a win nor a loss. So a candidate can only be dominated by one that has every
entry it has, which keeps dominance free of cycles and the frontier from coming out empty.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

_COSTS = ("cost_usd", "tokens", "subject_bytes")


def by_case(scores: Mapping[str, Mapping[str, float]]) -> dict[str, int]:
    """Each member, with its coverage: the number of cases on which nobody scores higher."""
    best: dict[str, float] = {}
    for vector in scores.values():
        for case, score in vector.items():
            best[case] = max(score, best.get(case, score))
    return {
        member: sum(score == best[case] for case, score in scores[member].items())
        for member in _undominated(scores)
    }


def by_objective(means: Mapping[str, Mapping[str, float]]) -> frozenset[str]:
    """The members by score against cost, tokens and size, given each candidate's mean of each metric."""
    vectors = {
        candidate: {"score": metrics["score"]} | {name: -metrics[name] for name in _COSTS if name in metrics}
        for candidate, metrics in means.items()
        if "score" in metrics
    }
    return frozenset(_undominated(vectors))


def _undominated(vectors: Mapping[str, Mapping[str, float]]) -> list[str]:
    names = sorted(name for name, vector in vectors.items() if vector)
    keys = list({key for name in names for key in vectors[name]})
    table = np.array([[vectors[name].get(key, np.nan) for key in keys] for name in names])
    members = []
    for name, row in zip(names, table, strict=True):
        known = ~np.isnan(row)
        rivals, own = table[:, known], row[known]
        if not ((rivals >= own).all(axis=1) & (rivals > own).any(axis=1)).any():
            members.append(name)
    return members
