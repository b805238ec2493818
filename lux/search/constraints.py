"""Whether a candidate keeps the campaign's limits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from lux.search.evidence import Evidence, gather, method_label
from lux.search.metrics import Rules
from lux.search.scorecard import ROUNDING, Incomparable, Scorecard
from lux.spec.objectives import Constraint


@dataclass(frozen=True, slots=True)
class Breach:
    violation: float | None
    """How far the limit is missed, as a share of the metric's scale. None if it could not be checked."""
    reason: str
    """A clause."""


def breaches(
    card: Scorecard, baseline: Scorecard | None, rules: Rules, split: Literal["validation", "test"]
) -> tuple[Breach, ...]:
    """The constraints on `split` that `card` breaks. One that cannot be checked is broken."""
    found: list[Breach] = []
    for constraint in rules.objectives.constraints:
        if constraint.split != split:
            continue
        try:
            found.extend(_check(constraint, card, baseline, rules))
        except Incomparable as why:
            found.append(Breach(None, f"the limit on `{constraint.metric}` cannot be checked, as {why}"))
    return tuple(found)


def _check(
    constraint: Constraint, card: Scorecard, baseline: Scorecard | None, rules: Rules
) -> Iterator[Breach]:
    if constraint.relative_to and baseline is None:
        raise Incomparable("the baseline was not scored")
    evidence = gather(card, constraint.metric, rules, baseline if constraint.relative_to else None)
    if constraint.split == "validation" or not evidence.span.bounded:
        evidence.require_enough(rules)
    # A candidate differs from itself by exactly 0: there is no doubt for a bound to allow for.
    certain = constraint.relative_to is not None and card is baseline
    for sign, limit in ((1, constraint.min), (-1, constraint.max)):
        if limit is None:
            continue
        # A maximum is a minimum on the mirrored values.
        side = evidence if sign > 0 else evidence.mirrored()
        side = side.at_worst() if constraint.split == "test" else side
        held = side.mean if certain else _assured(side, constraint)
        shortfall = sign * limit - held
        if shortfall > ROUNDING * abs(limit):
            span = evidence.metric.span
            scale = span.width if span.bounded else abs(limit) or _typical(evidence, baseline or card)
            yield Breach(shortfall / scale, _explain(constraint, side, sign, held, limit))


def _assured(evidence: Evidence, constraint: Constraint) -> float:
    if constraint.confidence is None:
        return evidence.mean
    method = evidence.metric.method(constraint.confidence.method)
    evidence.require_suited(method)
    bound = evidence.lower(1 - constraint.confidence.level, method)
    assert bound is not None
    return bound


def _typical(evidence: Evidence, reference: Scorecard) -> float:
    """A scale for an unbounded metric whose limit is 0."""
    return abs(reference.means().get(evidence.metric.name, 0.0)) or 1.0


def _explain(constraint: Constraint, side: Evidence, sign: int, held: float, limit: float) -> str:
    metric = side.metric
    what = f"`{metric.name}`" + (" minus the baseline's" if constraint.relative_to else "")
    seen = f"{what} is {metric.show(sign * side.mean + 0.0)}"
    if constraint.confidence and held != side.mean:
        label = method_label(metric, metric.method(constraint.confidence.method))
        seen += (
            f" and could be as {'low' if sign > 0 else 'high'} as {metric.show(sign * held + 0.0)} "
            f"at {constraint.confidence.level * 100:g}% confidence by {label}"
        )
    return f"{seen}, {'under the minimum' if sign > 0 else 'over the maximum'} of {metric.show(limit)}"
