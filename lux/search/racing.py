"""Stop paying for candidates that are clearly behind. A heuristic: only the gate carries a claim."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence

from lux.search.evidence import gather
from lux.search.metrics import Rules
from lux.search.placing import Place, place
from lux.search.scorecard import Incomparable, Scorecard, difference
from lux.stats import bootstrap, dirichlet
from lux.stats.sample import mean
from lux.subjects.candidate import BASELINE

FIRST_BARRIER = 16
DROP_AT = 0.10

Evaluate = Callable[[Sequence[str], int], Awaitable[Mapping[str, Scorecard]]]
"""Scores candidates on the first so many clusters of a seeded order, and returns cumulative cards."""
Afford = Callable[[str, list[str], int, int], Sequence[str]]
"""Given a barrier's name, the candidates best first, clusters done and clusters wanted: who may go on."""


def barriers(clusters: int) -> list[int]:
    """16, 32, 64, … and then all."""
    doubling = (FIRST_BARRIER << step for step in range(clusters.bit_length()))
    return [*(size for size in doubling if size < clusters), clusters]


async def race(
    entrants: Sequence[str], clusters: int, evaluate: Evaluate, rules: Rules, afford: Afford | None = None
) -> dict[str, Scorecard]:
    """The last card of each entrant. One that the budget never let start has none."""
    contest = _Race(evaluate, rules, afford)
    alive, done = list(entrants), 0
    staged = len(alive) > 1 and (rules.racing or afford is not None)
    for upto in barriers(clusters) if staged else [clusters]:
        standing = await contest.advance(f"race/{upto}", alive, done, upto)
        if rules.racing and upto < clusters:
            standing = contest.survivors(standing)
        alive, done = [entry.card.candidate for entry in standing], upto
    if recalled := contest.wrongly_dropped(standing):
        done = min(len(contest.cards[name].clusters) for name in recalled)
        await contest.advance("race/recall", alive + recalled, done, clusters)
    return {name: contest.cards[name] for name in entrants if name in contest.cards}


class _Race:
    def __init__(self, evaluate: Evaluate, rules: Rules, afford: Afford | None) -> None:
        self._evaluate = evaluate
        self._rules = rules
        self._afford = afford
        self._beaten_by: dict[str, str] = {}
        self.cards: dict[str, Scorecard] = {}

    async def advance(self, barrier: str, alive: list[str], done: int, upto: int) -> list[Place]:
        if self._afford is not None:
            paid_for = {BASELINE, *self._afford(barrier, list(alive), done, upto)}
            alive = [name for name in alive if name in paid_for]
        self.cards.update(await self._evaluate(alive, upto))
        return place([self.cards[name] for name in alive], self.cards.get(BASELINE), self._rules)

    def survivors(self, standing: list[Place]) -> list[Place]:
        # To be a finalist is to be in the top k and above the baseline, so the bar is the higher of the two.
        names = [entry.card.candidate for entry in standing]
        bar = min(self._rules.promotion.top_k - 1, names.index(BASELINE) if BASELINE in names else len(names))
        if bar >= len(standing) or not standing[bar].eligible:
            return standing
        leader = standing[bar].card
        for entry in standing[bar + 1 :]:
            card = entry.card
            if card.candidate != BASELINE and entry.flaw is None and _beats(leader, card, self._rules):
                self._beaten_by[card.candidate] = leader.candidate
        return [entry for entry in standing if entry.card.candidate not in self._beaten_by]

    def wrongly_dropped(self, finishers: list[Place]) -> list[str]:
        """Those that lost to a leader who proved ineligible, the longest lasting first."""
        ineligible = {entry.card.candidate for entry in finishers if not entry.eligible}
        nobody_won = len(ineligible) == len(finishers)
        recalled = [name for name in self._beaten_by if nobody_won or self._last_victor(name) in ineligible]
        return sorted(recalled, key=lambda name: -len(self.cards[name].clusters))

    def _last_victor(self, name: str) -> str:
        while name in self._beaten_by:
            name = self._beaten_by[name]
        return name


def _beats(leader: Scorecard, card: Scorecard, rules: Rules) -> bool:
    metric = rules.quality
    if metric.is_ratio:
        return not _may_win_by_minimize(card, leader, rules) and _leads_on_every_profile(leader, card, rules)
    ahead, behind = _worst_profile(leader, metric.name), _worst_profile(card, metric.name)
    leads = [difference(value, behind[cluster]) for cluster, value in ahead.items() if cluster in behind]
    if not leads or mean(leads) <= 0 or _may_win_by_minimize(card, leader, rules):
        return False
    if metric.span.bounded:
        return dirichlet.p_value(leads, 0.0, -metric.span.width) <= DROP_AT
    return (bootstrap.lower_bound(leads, DROP_AT, rules.seed) or 0.0) > 0


def _leads_on_every_profile(leader: Scorecard, card: Scorecard, rules: Rules) -> bool:
    try:
        lead = gather(leader, rules.quality.name, rules, minus=card)
    except Incomparable:
        return False
    return all((lead.on_profile(name).lower(DROP_AT, "bootstrap") or 0.0) > 0 for name in leader.profiles)


def _worst_profile(card: Scorecard, metric: str) -> Mapping[str, float]:
    """Ranking goes by the worst profile, so a lead on the average of profiles would prove nothing."""
    return min(card.by_profile(metric).values(), key=lambda values: mean(values.values()))


def _may_win_by_minimize(card: Scorecard, leader: Scorecard, rules: Rules) -> bool:
    for name in rules.objectives.minimize:
        try:
            excess = gather(card, name, rules, minus=leader)
        except Incomparable:
            return True
        if any(excess.values):
            return (excess.lower(DROP_AT, excess.metric.method("auto")) or 0.0) <= 0
    return False
