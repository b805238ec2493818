"""What became of one case, and of each of its assertions, between two runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lux.engine.evaluation.sides import Check, Row
from lux.search.scorecard import difference
from lux.stats.sample import mean

Change = Literal["regressed", "unavailable", "removed", "improved", "added", "unchanged"]
CHANGES: tuple[Change, ...] = ("regressed", "unavailable", "removed", "improved", "added", "unchanged")


@dataclass(frozen=True, slots=True)
class Reading:
    """Means over the repetitions that have a value. `passed` is None where there is no verdict."""

    passed: float | None
    score: float | None


@dataclass(frozen=True, slots=True)
class AssertionChange:
    id: str
    change: Change
    before: Reading | None
    after: Reading | None
    flipped: bool
    """Its verdict changed, or the share of repetitions in which it passed."""
    lost: bool
    """It was required, and now gives no verdict."""


@dataclass(frozen=True, slots=True)
class CaseChange:
    case: str
    profile: str
    change: Change
    before: Reading | None
    after: Reading | None
    flipped: bool
    lost: bool
    """It was removed, has no result now, or has lost a required assertion."""
    locator: str
    """In B, at a failing repetition if it has one. In A if it was removed."""
    assertions: tuple[AssertionChange, ...]


def case_change(before: Sequence[Row], after: Sequence[Row]) -> CaseChange:
    """Each side's repetitions of one case on one profile."""
    old, new = _case_reading(before), _case_reading(after)
    old_checks, new_checks = _checks(before), _checks(after)
    graded = new is None or new.passed is not None
    assertions = tuple(
        # A unit that never ended lists no assertions, which is not to say that it has none.
        _assertion_change(id, _listed(old_checks, id, old), _listed(new_checks, id, new))
        for id in {**old_checks, **new_checks}
    )
    change, flipped = _case_verdict(old, new, assertions)
    lost = old is not None and (new is None or not graded or any(each.lost for each in assertions))
    row = min(after or before, key=lambda row: (row.status == "passed", row.status == "cancelled"))
    return CaseChange(row.case, row.profile, change, old, new, flipped, lost, row.locator, assertions)


def _case_verdict(
    old: Reading | None, new: Reading | None, assertions: Sequence[AssertionChange]
) -> tuple[Change, bool]:
    """The case's own flip outranks that of an assertion, which outranks any change of score."""
    if old is None or new is None:
        return "added" if old is None else "removed", False
    if old.passed is None or new.passed is None:
        return "unavailable", False
    if gap := _gap(old.passed, new.passed):
        return _direction(gap), True
    if flips := {each.change for each in assertions if each.flipped}:
        return "regressed" if "regressed" in flips else "improved", False
    pairs = [
        (each.before, each.after)
        for each in assertions
        if each.before and each.after and each.change != "unavailable"
    ]
    if len(pairs) == len(assertions) and old.score is not None and new.score is not None:
        return _direction(_gap(old.score, new.score)), False
    # Scores that come from different assertions do not compare, so go by the required ones that both have.
    required = [(a.score or 0, b.score or 0) for a, b in pairs if a.passed is not None]
    return _direction(_gap(sum(a for a, _ in required), sum(b for _, b in required))), False


def _assertion_change(id: str, old: Reading | None, new: Reading | None) -> AssertionChange:
    lost = old is not None and old.passed is not None and (new is None or new.passed is None)
    flip = _gap(old.passed, new.passed) if old and new else 0
    change: Change
    if old is None or new is None:
        change = "added" if old is None else "removed"
    elif lost or (not flip and None in (old.score, new.score)):
        change = "unavailable"
    else:
        change = _direction(flip or _gap(old.score, new.score))
    return AssertionChange(id, change, old, new, bool(flip), lost)


def _gap(old: float | None, new: float | None) -> float:
    return 0 if old is None or new is None else difference(new, old)


def _direction(gap: float) -> Change:
    return "improved" if gap > 0 else "regressed" if gap < 0 else "unchanged"


def _case_reading(rows: Sequence[Row]) -> Reading | None:
    ended = [row for row in rows if row.status in ("passed", "failed")]
    passed = mean_of([row.status == "passed" for row in ended])
    return Reading(passed, mean_of([row.score for row in ended])) if rows else None


def _checks(rows: Sequence[Row]) -> dict[str, Reading]:
    by_id: defaultdict[str, list[Check]] = defaultdict(list)
    for row in rows:
        for check in row.assertions:
            by_id[check.id].append(check)
    return {
        id: Reading(mean_of([each.passed for each in checks]), mean_of([each.score for each in checks]))
        for id, checks in by_id.items()
    }


def _listed(checks: dict[str, Reading], id: str, case: Reading | None) -> Reading | None:
    return Reading(None, None) if case and not checks else checks.get(id)


def mean_of(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return mean(known) if known else None
