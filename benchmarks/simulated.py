"""Campaigns whose true scores are known, run through the real race, ranking and gate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from lux.search.outcome import Outcome
from lux.search.scorecard import Scorecard


@lru_cache(maxsize=4096)
def _outcome(cluster: int, case: int, repetition: int, score: float) -> Outcome:
    status = "passed" if score >= 0.5 else "failed"
    return Outcome("model", f"{cluster}.{case}", str(cluster), repetition + 1, status, score, "basis", {})


class Evaluator:
    """Serves drawn scores, shaped (cluster, case, repetition) for each candidate, and counts the calls."""

    def __init__(self, scores: Mapping[str, np.ndarray]) -> None:
        self._scores = scores
        self._outcomes: dict[str, list[Outcome]] = {name: [] for name in scores}

    @property
    def calls(self) -> int:
        return sum(map(len, self._outcomes.values()))

    def card(self, name: str, upto: int) -> Scorecard:
        scores, outcomes = self._scores[name], self._outcomes[name]
        units = scores[0].size
        done = len(outcomes) // units
        outcomes += [
            _outcome(cluster, case, repetition, score)
            for cluster, cases in enumerate(scores[done:upto].tolist(), done)
            for case, repetitions in enumerate(cases)
            for repetition, score in enumerate(repetitions)
        ]
        return Scorecard(name, 100, outcomes[: upto * units])

    async def __call__(self, names: Sequence[str], upto: int) -> dict[str, Scorecard]:
        return {name: self.card(name, upto) for name in names}


def candidate_names(count: int) -> list[str]:
    return ["baseline", *(f"v{index:02}" for index in range(1, count))]


def pass_fail(random: np.random.Generator, rates: np.ndarray, n: int) -> np.ndarray:
    """On four cases in five, a candidate shares one draw of difficulty with the others."""
    shape = len(rates), n
    difficulty = np.where(random.random(shape) < 0.8, random.random(n), random.random(shape))
    return (difficulty < rates[:, None]).astype(float).reshape(*shape, 1, 1)
