"""From marks to a case's verdict and score. Pure, so that an audit can work them out again."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from lux.grading.grade import Mark, MarkState
from lux.spec.cases import AssertionSpec

Status = Literal["passed", "failed", "errored"]
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True, slots=True)
class AssertionResult:
    id: str
    type: str
    passed: bool | None
    """None if it is informational or has no score."""
    score: float | None
    reason: str
    state: MarkState | Literal["ungraded"]
    """`ungraded`: an error in this assertion, or in one before it, left it without a mark."""
    criteria: Mapping[str, float | None] = field(default_factory=dict)
    """A rubric's value for each criterion: None for one that a stopped run never reached."""


def combine(assertions: Sequence[AssertionSpec], marks: Sequence[Mark | None]) -> tuple[Status, float | None]:
    """Abstentions and skips count neither way. If they leave nothing to count, there is no score."""
    scored: list[tuple[float, float]] = []
    failed = abstained = decided = False
    for assertion, mark in zip(assertions, marks, strict=True):
        if mark is None:
            return "errored", None
        if mark.unanswered:
            return "failed", 0.0
        if mark.score is not None and assertion.weight:
            scored.append((assertion.weight, mark.score))
        if not assertion.informational:
            abstained |= mark.state == "abstained"
            decided |= mark.score is not None
            failed |= falls_short(assertion, mark)
    # An abstention is no fault, but neither is it evidence: it cannot pass a case alone.
    status: Status = "failed" if failed or (abstained and not decided) else "passed"
    if scored:
        return status, _weighted_mean(scored)
    if decided and not any(assertion.weight for assertion in assertions):
        return status, float(not failed)
    return status, None


def _weighted_mean(scored: list[tuple[float, float]]) -> float:
    if len(scored) == 1:
        return scored[0][1]
    largest = max(weight for weight, _ in scored)
    shares = [(weight / largest, score) for weight, score in scored]
    return math.fsum(share * score for share, score in shares) / math.fsum(share for share, _ in shares)


def falls_short(assertion: AssertionSpec, mark: Mark) -> bool:
    if mark.passed is not None:
        return not mark.passed
    return mark.score is not None and mark.score < _threshold(assertion)


def _threshold(assertion: AssertionSpec) -> float:
    return DEFAULT_THRESHOLD if assertion.threshold is None else assertion.threshold


def explained(assertion: AssertionSpec, mark: Mark) -> str:
    """The mark's reason, and the threshold if that is what it fell short of."""
    if mark.passed is not None or not falls_short(assertion, mark):
        return mark.reason
    return f"{mark.reason} (Scored {mark.score:g}; {_threshold(assertion):g} passes.)".lstrip()


def assertion_ids(assertions: Sequence[AssertionSpec]) -> tuple[str, ...]:
    """Each one's own id, or else its type, numbered from the second on: `equals`, `equals-2`."""
    taken = {assertion.id for assertion in assertions}
    ids = []
    for assertion in assertions:
        kind = assertion.type if assertion.turn is None else f"turn-{assertion.turn}-{assertion.type}"
        name, number = assertion.id or kind, 1
        while assertion.id is None and name in taken:
            number += 1
            name = f"{kind}-{number}"
        taken.add(name)
        ids.append(name)
    return tuple(ids)


def results(assertions: Sequence[AssertionSpec], marks: Sequence[Mark | None]) -> tuple[AssertionResult, ...]:
    return tuple(map(_result, assertion_ids(assertions), assertions, marks))


def _result(name: str, assertion: AssertionSpec, mark: Mark | None) -> AssertionResult:
    if mark is None:
        return AssertionResult(name, assertion.type, None, None, "", "ungraded")
    passed = None if assertion.informational or mark.score is None else not falls_short(assertion, mark)
    return AssertionResult(
        name, assertion.type, passed, mark.score, explained(assertion, mark), mark.state, mark.criteria
    )


def failure_reason(assertions: Sequence[AssertionSpec], marks: Sequence[Mark | None]) -> str:
    """Why a case failed: a line for each assertion that failed it."""
    each = results(assertions, marks)
    failures = [result for result in each if result.passed is False]
    failures = failures or [result for result in each if result.state == "abstained"]
    return "\n".join(f"{result.id}: {result.reason}" for result in failures)
