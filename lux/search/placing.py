"""The order of candidates that were scored on the same cases, with the reason for each place."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lux.search.constraints import Breach, breaches
from lux.search.evidence import require_in_range
from lux.search.metrics import SIZE, Metric, Rules
from lux.search.scorecard import Incomparable, Scorecard, UnitKey
from lux.subjects.candidate import BASELINE


@dataclass(frozen=True, slots=True)
class Merit:
    """One step of the ranking order."""

    metric: Metric
    value: float | None
    profile: str | None = None
    """The worst one, where there are several."""

    @property
    def key(self) -> float:
        if self.value is None:
            return math.inf
        return float(f"{-self.value if self.metric.higher_is_better else self.value:.12g}")

    def __str__(self) -> str:
        if self.value is None:
            return "unknown"
        return self.metric.show(self.value) + (f" on `{self.profile}`" if self.profile else "")


@dataclass(frozen=True, slots=True)
class Place:
    card: Scorecard
    flaw: str | None
    """A clause that says why the card cannot be compared with the others."""
    breaches: tuple[Breach, ...] = ()
    merits: tuple[Merit, ...] = ()

    @property
    def eligible(self) -> bool:
        return self.flaw is None and not self.breaches

    @property
    def key(self) -> tuple[object, ...]:
        violation = math.fsum(math.inf if b.violation is None else b.violation for b in self.breaches)
        merits = [merit.key for merit in self.merits]
        name = self.card.candidate
        return (
            self.flaw is not None,
            bool(self.breaches),
            round(violation, 12),
            merits,
            name != BASELINE,
            name,
        )


def place(cards: Sequence[Scorecard], baseline: Scorecard | None, rules: Rules) -> list[Place]:
    """Best first. `baseline` is what relative constraints and score bases are held against."""
    if not cards:
        return []
    reference = baseline or min(cards, key=lambda card: card.candidate)
    flaws = _flaws(cards, reference, rules)
    sound = [card for card in cards if card.candidate not in flaws]
    merits = _merits(sound, rules)
    places = [Place(card, flaws[card.candidate]) for card in cards if card.candidate in flaws]
    for card in sound:
        against = baseline
        if baseline and not baseline.clusters <= card.clusters:
            against = baseline.only(card.units.keys())
        places.append(Place(card, None, breaches(card, against, rules, "validation"), merits[card.candidate]))
    return sorted(places, key=lambda entry: entry.key)


def _flaws(cards: Sequence[Scorecard], reference: Scorecard, rules: Rules) -> dict[str, str]:
    quality = rules.quality
    flaws = {}
    for card in cards:
        if not card.same_basis(reference):
            flaws[card.candidate] = f"it was graded by other assertions than `{reference.candidate}`"
        elif not (card.clusters <= reference.clusters or reference.clusters <= card.clusters):
            flaws[card.candidate] = f"it was scored on other cases than `{reference.candidate}`"
    alike = [card for card in cards if card.candidate not in flaws]
    due = len(set[UnitKey]().union(*(card.due(quality.name) for card in alike)))
    for card in alike:
        have = len(card.readings(quality.name))
        try:
            require_in_range(card, quality)
        except Incomparable as why:
            flaws[card.candidate] = str(why)
        if not have:
            flaws[card.candidate] = f"none of its units has a `{quality.name}`"
        elif not rules.tolerates(due - have, due):
            flaws[card.candidate] = (
                f"only {have} of {due} units have a `{quality.name}`, fewer than `max_error_rate` allows"
            )
    return flaws


def _merits(cards: Sequence[Scorecard], rules: Rules) -> dict[str, tuple[Merit, ...]]:
    merits: dict[str, list[Merit]] = {card.candidate: [] for card in cards}
    for name in dict.fromkeys((*rules.objectives.minimize, rules.quality.name, "score", SIZE)):
        metric = rules.metric(name)
        comparable = cards if name == SIZE else _on_shared_units(cards, name, rules)
        found = {card.candidate: _merit(card, metric) for card in comparable}
        for candidate, steps in merits.items():
            steps.append(found.get(candidate, Merit(metric, None)))
    return {candidate: tuple(steps) for candidate, steps in merits.items()}


def _merit(card: Scorecard, metric: Metric) -> Merit:
    if metric.name == SIZE:
        return Merit(metric, card.size)
    if not metric.higher_is_better or len(card.profiles) == 1:
        return Merit(metric, card.value(metric.name))
    means = card.profile_means(metric.name)
    return max((Merit(metric, means.get(name), name) for name in card.profiles), key=lambda merit: merit.key)


def _on_shared_units(cards: Sequence[Scorecard], name: str, rules: Rules) -> list[Scorecard]:
    """Those with enough values, cut to the units that all have: nobody gains by erring on the hard cases."""
    known = [c for c in cards if rules.tolerates(len(c.due(name)) - len(c.readings(name)), len(c.due(name)))]
    if not known:
        return []
    shared = set(known[0].readings(name)).intersection(*(card.readings(name) for card in known[1:]))
    return [card.only(shared) if 0 < len(shared) < len(card.readings(name)) else card for card in known]
