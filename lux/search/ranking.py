"""The standings on validation. They choose the finalists and claim nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lux.search.frontiers import by_objective
from lux.search.metrics import Rules
from lux.search.placing import Place, place
from lux.search.scorecard import Scorecard, Summary
from lux.subjects.candidate import BASELINE


@dataclass(frozen=True, slots=True)
class Standing:
    candidate: str
    rank: int
    eligible: bool
    """Comparable with the others, and within the constraints on the cases that it ran."""
    complete: bool
    reason: str
    frontier: bool
    """On the frontier by objective."""
    summary: Summary
    metrics: Mapping[str, float]
    profiles: Mapping[str, float]


def rank(cards: Mapping[str, Scorecard], clusters: int, rules: Rules) -> tuple[Standing, ...]:
    """Best first, from the cards alone. A card with fewer than `clusters` was dropped in the race."""
    finishers = place([c for c in cards.values() if len(c.clusters) >= clusters], cards.get(BASELINE), rules)
    sound = [entry for entry in finishers if entry.flaw is None]
    flawed, dropped = finishers[len(sound) :], _dropped(cards, clusters, rules)
    means = {card.candidate: card.means() for card in cards.values()}
    frontier = by_objective({entry.card.candidate: means[entry.card.candidate] for entry in sound})
    order = sound + dropped + flawed if sound else flawed + dropped
    return tuple(
        Standing(
            candidate=entry.card.candidate,
            rank=index + 1,
            eligible=entry.eligible,
            complete=len(entry.card.clusters) >= clusters,
            reason=_reason(order, index, clusters),
            frontier=entry.card.candidate in frontier,
            summary=entry.card.summary(),
            metrics=means[entry.card.candidate],
            profiles=entry.card.profile_means(),
        )
        for index, entry in enumerate(order)
    )


def finalists(standings: Sequence[Standing], rules: Rules) -> tuple[str, ...]:
    """Those to try at the gate, in order."""
    return contenders(standings)[: rules.promotion.top_k]


def contenders(standings: Sequence[Standing]) -> tuple[str, ...]:
    """Every eligible, complete candidate that ranks above the baseline."""
    bar = next((s.rank for s in standings if s.candidate == BASELINE), len(standings) + 1)
    ahead = sorted((s for s in standings if s.rank < bar), key=lambda s: s.rank)
    return tuple(s.candidate for s in ahead if s.eligible and s.complete)


def _dropped(cards: Mapping[str, Scorecard], clusters: int, rules: Rules) -> list[Place]:
    """Those that lasted longer come first. Each is compared only with those that left at its barrier."""
    lengths = sorted({len(card.clusters) for card in cards.values()}, reverse=True)
    return [
        entry
        for length in lengths
        if length < clusters
        for entry in place(
            [c for c in cards.values() if len(c.clusters) == length], cards.get(BASELINE), rules
        )
    ]


def _reason(order: Sequence[Place], index: int, clusters: int) -> str:
    entry = order[index]
    done = len(entry.card.clusters)
    if done < clusters:
        return (
            f"Incomplete: it left the race after {done} of {clusters} {entry.card.counted_in}, "
            "being clearly behind or beyond the budget."
        )
    if entry.flaw:
        return f"Cannot be ranked: {entry.flaw}."
    if entry.breaches:
        return f"Not eligible: {'; '.join(breach.reason for breach in entry.breaches)}."
    if index:
        return _compare(entry, order[index - 1], "Behind")
    rival = next((p for p in order[1:] if p.eligible and len(p.card.clusters) >= clusters), None)
    if rival:
        return _compare(entry, rival, "Ahead of")
    return "The only eligible candidate to finish." if len(order) > 1 else "The only candidate."


def _compare(entry: Place, other: Place, relation: str) -> str:
    name = other.card.candidate
    for step, (own, theirs) in enumerate(zip(entry.merits, other.merits, strict=True)):
        if own.key != theirs.key:
            tied = " and ".join(f"`{merit.metric.name}`" for merit in entry.merits[:step])
            what = f"the worst profile's `{own.metric.name}`" if own.profile else f"`{own.metric.name}`"
            return (
                f"{relation} `{name}` on {what}: {own} against {theirs}{f', with equal {tied}' * bool(tied)}."
            )
    tie = "the baseline wins a tie" if BASELINE in (name, entry.card.candidate) else "ties go by name"
    return f"Level with `{name}` in every way; {tie}."
