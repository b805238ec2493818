"""How much evidence each decision may buy, given what is left to spend."""

from __future__ import annotations

from dataclasses import dataclass

from lux.search.workbench import Room

WIDTH = 2
"""Proposals in flight. A constant, so that no decision depends on concurrency."""
MOST_FAILURES = 4
LONGEST_DUEL = 32
MOST_SCANNED = 256
"""Cases on which one parent is run in search of failures."""
MOST_SHORTLISTED = 4

_SMALL_SEARCH = 250
_RACE_SHARE = 0.12
_PLENTY_A_PROPOSAL = 40
_SCARCE_A_PROPOSAL = 12
_DEAR_PROPOSAL = 4


@dataclass(frozen=True, slots=True)
class Pace:
    failures: int
    """Shown in one request."""
    selectivity: float
    """The share of recent proposals that a new one must match on its screen."""
    duel: tuple[int, ...]
    """Barriers, in cases."""
    paired: bool
    """Whether a duel runs the parent where only its ancestors have been run."""
    trims: bool
    kept: float
    """Cases left unspent, to race the shortlist on validation."""


def choose_pace(room: Room, spent: float, asked: int, validation_size: int) -> Pace:
    whole = spent + room.cases
    dear = room.proposal_cost >= _DEAR_PROPOSAL
    if whole < _SMALL_SEARCH:
        # The first gains are large and easy to see, and there is no money for more than those.
        return Pace(3 if dear else 2, selectivity=0.5, duel=(2, 6), paired=False, trims=False, kept=0)
    kept = min(_RACE_SHARE * whole, (MOST_SHORTLISTED - 1) * validation_size)
    a_proposal = (whole - kept) / max(1, min(room.max_candidates, asked + room.proposals))
    if a_proposal - room.proposal_cost >= _PLENTY_A_PROPOSAL:
        # Proposals will run out before calls do, so none is thrown away on thin evidence.
        return Pace(MOST_FAILURES, 0.5, (16, LONGEST_DUEL), paired=True, trims=True, kept=kept)
    if a_proposal > _SCARCE_A_PROPOSAL or dear:
        return Pace(MOST_FAILURES, 0.7, (8, 16), paired=False, trims=True, kept=kept)
    return Pace(3, 0.8, (8, 16), paired=False, trims=True, kept=kept)
