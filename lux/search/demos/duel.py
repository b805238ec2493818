"""Compare two candidates on the same train cases, and stop paying once the challenger has lost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from lux.search.demos.demo import folded, prompts_shown
from lux.search.demos.pool import Pool
from lux.search.workbench import Example, Trace, Workbench
from lux.subjects.candidate import Candidate

BATCH = 16
_LEAST_SHARE_FIXED = 0.2
_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Verdict:
    won: bool
    gain: float
    """The mean paired difference; projected, if the duel was cut short."""
    reason: str


class Scoreboard:
    """The train scores that the search has asked for."""

    def __init__(self, bench: Workbench, pool: Pool) -> None:
        self._bench = bench
        self._pool = pool
        # None marks a case that errored. It is not asked for again.
        self._scores: dict[str, dict[str, float | None]] = {}
        self._prompts = [(folded(example.prompt), example.cluster) for example in bench.train]

    def fair_cases(self, *candidates: Candidate) -> list[Example]:
        """Those that none of the candidates shows, nor any other case of their cluster."""
        shown = {prompt for one in candidates for prompt in prompts_shown(one, self._bench.subject)}
        clusters = {cluster for prompt, cluster in self._prompts if prompt in shown}
        return [example for example in self._pool.cases if example.cluster not in clusters]

    def unasked(self, candidate: Candidate, cases: Sequence[Example]) -> list[Example]:
        asked = self._scores.get(candidate.hash, {})
        return [example for example in cases if example.id not in asked]

    def known(self, candidate: Candidate) -> dict[str, float]:
        return {id: score for id, score in self._scores.get(candidate.hash, {}).items() if score is not None}

    def misses(self, candidate: Candidate) -> list[Trace]:
        known = self.known(candidate)
        short = [example for example in self._pool.cases if known.get(example.id, 1) < 1]
        return list(self._bench.traces(candidate, short))

    async def score(self, candidate: Candidate, cases: Sequence[Example]) -> Mapping[str, float]:
        if new := self.unasked(candidate, cases):
            scores = await self._bench.score(candidate, new)
            self._scores.setdefault(candidate.hash, {}).update({e.id: scores.get(e.id) for e in new})
            self._pool.learn(self._bench.traces(candidate, [e for e in new if e.id in scores]))
        return self.known(candidate)

    async def duel(self, leader: Candidate, challenger: Candidate, cases: Sequence[Example]) -> Verdict:
        """The leader's weak cases come first: a challenger that fixes few of them cannot win."""
        bar = await self.score(leader, cases)
        cases = [example for example in cases if example.id in bar]
        if not cases:
            return Verdict(False, 0, "No train case was left to compare it on.")
        mean = fmean(bar[example.id] for example in cases)
        weak = [example for example in cases if bar[example.id] < min(1, mean + _ROUNDING)]
        strong = [example for example in cases if example not in weak]

        async def differences(part: Sequence[Example]) -> list[float]:
            scores = await self.score(challenger, part)
            return [scores[example.id] - bar[example.id] for example in part if example.id in scores]

        on_weak = await differences(weak)
        if sum(on_weak) <= _ROUNDING:
            # Nothing is known of what it breaks, so it must not pass for a close second.
            return _verdict(on_weak, -1, won=False)
        promising = sum(on_weak) > _LEAST_SHARE_FIXED * sum(1 - bar[example.id] for example in weak)
        on_strong: list[float] = []
        projected = sum(on_weak)
        for start in range(0, len(strong), BATCH):
            on_strong += await differences(strong[start : start + BATCH])
            projected = sum(on_weak) + (fmean(on_strong) * len(strong) if on_strong else 0)
            # One early loss, scaled up to all the strong cases, is too little to give up on.
            doubt = (len(strong) - len(on_strong)) / BATCH if promising else 0
            if projected + doubt <= _ROUNDING or sum(on_weak) + sum(on_strong) < -_ROUNDING:
                break
        return _verdict(on_weak + on_strong, projected / len(cases), won=projected > _ROUNDING)


def _verdict(differences: Sequence[float], gain: float, *, won: bool) -> Verdict:
    better = sum(difference > 0 for difference in differences)
    worse = sum(difference < 0 for difference in differences)
    return Verdict(won, gain, f"Better on {better} and worse on {worse} of {len(differences)} train cases.")
