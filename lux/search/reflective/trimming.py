"""Drop the parts of a proposal that its fixes do not need.

A proposal that fixes only some of its failures also holds advice that did not work. Such advice makes
the text longer and can do harm that is too small for a duel to see.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence

from lux.search.reflective.changes import Change, applied, changes
from lux.search.reflective.pace import MOST_FAILURES
from lux.search.reflective.tally import Tally
from lux.search.workbench import Example
from lux.subjects.candidate import Candidate

MOST_PARTS = MOST_FAILURES + 1
"""A proposal with more parts is a rewrite, which the few cases that it was shown cannot judge."""

Admit = Callable[[Mapping[str, str]], Awaitable[Candidate | None]]
"""The parent with these files, if the guards let it through."""


async def trim(
    tally: Tally, child: Candidate, fixed: Sequence[Example], admit: Admit, spare: float
) -> Candidate:
    """Leaves `spare` cases unspent."""
    kept = changes(tally.parent, child)
    deletions = [change for change in kept if not change.lines]
    parts: list[list[Change]] = [deletions] if deletions else []
    parts += [[change] for change in kept if change.lines]
    if len(parts) > MOST_PARTS:
        return child
    wanted = tally.of(child)
    # The case that is least likely to pass by luck is the quickest to show that a part is needed.
    fixed = sorted(fixed, key=lambda case: tally.expectation(case.id) or 0.0)
    for part in parts:
        rest = [change for change in kept if change not in part]
        if not rest or tally.left - spare < len(fixed):
            break
        lesser = await admit(applied(tally.parent, rest))
        if lesser is not None and await _holds(tally, lesser, fixed, wanted):
            child, kept = lesser, rest
    return child


async def _holds(
    tally: Tally, candidate: Candidate, fixed: Sequence[Example], wanted: Mapping[str, float]
) -> bool:
    for case in fixed:
        scores = await tally.score(candidate, [case])
        if scores.get(case.id, -1) < wanted[case.id]:
            return False
    return True
