"""How well a skill's description tells the requests that it is for from the rest."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Triggering:
    """The counts are of units, so a case counts once for each repetition."""

    candidate: str
    split: str
    profile: str
    precision: float | None
    """Of the units that used the skill, the share that should have. None if none did."""
    recall: float | None
    """Of the units that should have used it, the share that did. None if none should have."""
    hits: int
    misses: int
    false_alarms: int
    left_alone: int

    @classmethod
    def of(cls, candidate: str, split: str, profile: str, units: Iterable[tuple[bool, bool]]) -> Triggering:
        """Each unit is whether it should have used the skill, and whether it did."""
        pairs = list(units)
        hits, misses, alarms, alone = (pairs.count((a, b)) for a in (True, False) for b in (True, False))
        precision = hits / (hits + alarms) if hits + alarms else None
        recall = hits / (hits + misses) if hits + misses else None
        return cls(candidate, split, profile, precision, recall, hits, misses, alarms, alone)
