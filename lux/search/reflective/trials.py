"""The two tests of a child: a screen on the failures it was written for, and a duel on other cases."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from lux.core.tasks import together
from lux.search.reflective.pace import Pace
from lux.search.reflective.tally import Tally
from lux.search.workbench import Example
from lux.subjects.candidate import Candidate

_ROUNDING = 1e-9
_RECENT = 20
_LEAST_HISTORY = 4
_HOPELESS = 1.5


@dataclass(frozen=True, slots=True)
class Screening:
    improved: tuple[Example, ...]
    tried: int
    gain: float
    share: float
    """Of the gain that was to be had on the cases tried."""
    passed: bool

    def __str__(self) -> str:
        return f"improved on {len(self.improved)} of the {self.tried} failures tried"


@dataclass(frozen=True, slots=True)
class Duel:
    cases: int
    lead: float
    won: bool

    def __str__(self) -> str:
        return f"{round(self.lead, 1) + 0:+g} against its parent on {self.cases} other cases"


class Bar:
    """What a screen asks for: about the best that this campaign's proposer has lately achieved."""

    def __init__(self) -> None:
        self._shares: deque[float] = deque(maxlen=_RECENT)

    def add(self, screening: Screening) -> None:
        self._shares.append(screening.share)

    def height(self, selectivity: float) -> float:
        if len(self._shares) < _LEAST_HISTORY:
            return 0.0
        return sorted(self._shares)[int(selectivity * len(self._shares))]


async def screen(tally: Tally, child: Candidate, failures: Sequence[Example], bar: float) -> Screening:
    """Stops as soon as the bar is out of reach."""
    before = tally.of(tally.parent)
    to_be_had = sum(1 - before[case.id] for case in failures)
    slack = (1 - bar) * to_be_had + _ROUNDING
    tried = 0
    while tried < len(failures) and slack >= 0:
        batch = failures[tried : tried + int(slack) + 1]
        tried += len(batch)
        after = await tally.score(child, batch)
        slack -= sum(1 - after.get(case.id, before[case.id]) for case in batch)
    after = tally.of(child)
    gains = [(case, after[case.id] - before[case.id]) for case in failures[:tried] if case.id in after]
    gain = sum(amount for _, amount in gains)
    improved = tuple(case for case, amount in gains if amount > _ROUNDING)
    return Screening(improved, tried, gain, gain / to_be_had, passed=slack >= 0 and gain > _ROUNDING)


async def duel(tally: Tally, child: Candidate, failures: Sequence[Example], gain: float, pace: Pace) -> Duel:
    """A level child wins at once; at the end, so does one behind by at most 1 and by less than `gain`."""
    order = tally.duel_order(failures, pace.paired)
    allowance = min(1.0 + _ROUNDING, gain - _ROUNDING)
    lead, done = 0.0, 0
    for upto in pace.duel:
        batch = order[done:upto]
        unknown = [case for case in batch if pace.paired or tally.expectation(case.id) is None]
        if len(tally.unpaid(child, batch)) + len(tally.unpaid(tally.parent, unknown)) > tally.left:
            return Duel(done, lead, won=done > 0 and lead >= -allowance)
        own, parents = await together([tally.score(child, batch), tally.score(tally.parent, unknown)])
        for case in batch:
            theirs = parents.get(case.id) if pace.paired else tally.expectation(case.id)
            if theirs is not None and case.id in own:
                lead += own[case.id] - theirs
        tally.duelled(batch)
        done += len(batch)
        if lead >= -_ROUNDING or lead < -_HOPELESS * allowance:
            break
    return Duel(done, lead, won=lead >= -allowance)
