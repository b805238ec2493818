"""The observations behind one claim about a metric, and the bounds that they allow."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lux.search.confusion import RATIOS, Cells, cell, is_good, tables
from lux.search.metrics import SIZE, Metric, Rules
from lux.search.scorecard import Incomparable, Readings, Scorecard, UnitKey, by_cluster
from lux.stats import confusion
from lux.stats.bootstrap import FEWEST_OBSERVATIONS
from lux.stats.bounds import BoundMethod, Span, lower_bound, upper_bound
from lux.stats.sample import Vector, mean


@dataclass(frozen=True)
class Evidence:
    """A metric's readings, or their paired differences, with the units that should have one and do not."""

    metric: Metric
    span: Span
    readings: Readings
    missing: frozenset[UnitKey]
    seed: int

    @cached_property
    def values(self) -> list[float]:
        return [self.span.clip(value) for value in by_cluster(self.readings).values()]

    @property
    def mean(self) -> float:
        return mean(self.values)

    def mirrored(self) -> Evidence:
        readings = {key: 0.0 - value for key, value in self.readings.items()}
        return Evidence(self.metric, Span(-self.span.high, -self.span.low), readings, self.missing, self.seed)

    def at_worst(self) -> Evidence:
        """With each missing unit at the lowest possible value or, failing one, the most extreme seen."""
        if not self.missing:
            return self
        worst = self.span.low
        if worst == -float("inf"):
            worst = -max(map(abs, self.readings.values()))
        readings = {**self.readings, **dict.fromkeys(self.missing, worst)}
        return Evidence(self.metric, self.span, readings, frozenset(), self.seed)

    def on_profile(self, profile: str) -> Evidence:
        readings = {key: value for key, value in self.readings.items() if key[2] == profile}
        missing = frozenset(key for key in self.missing if key[2] == profile)
        return Evidence(self.metric, self.span, readings, missing, self.seed)

    def lower(self, alpha: float, method: BoundMethod) -> float | None:
        if self.metric.name == SIZE:
            return self.mean
        return lower_bound(self.values, alpha, method, self.span, self.seed)

    def upper(self, alpha: float, method: BoundMethod) -> float | None:
        if self.metric.name == SIZE:
            return self.mean
        return upper_bound(self.values, alpha, method, self.span, self.seed)

    def require_enough(self, rules: Rules) -> None:
        have, due = len(self.readings), len(self.readings) + len(self.missing)
        if not rules.tolerates(len(self.missing), due):
            raise Incomparable(f"only {have} of {due} units have a value for `{self.metric.name}`")

    def require_suited(self, method: BoundMethod) -> None:
        name = self.metric.name
        if name == SIZE:
            return
        if method == "bootstrap" and len(self.values) < FEWEST_OBSERVATIONS:
            raise Incomparable(f"a bound on `{name}` takes at least {FEWEST_OBSERVATIONS} cases")
        if method != "bootstrap" and not self.span.bounded:
            raise Incomparable(f"`{method}` needs a bounded metric, and `{name}` is unbounded")
        if method == "wilson" and (
            self.span.width != 1 or not set(map(abs, self.readings.values())) <= {0, 1}
        ):
            raise Incomparable(
                f"`wilson` is for one candidate's pass/fail results, which `{name}` is not here"
            )


@dataclass(frozen=True)
class RatioEvidence(Evidence):
    """For kappa, precision and F1. Both sides are resampled by the same clusters, which pairs them."""

    own: Cells
    other: Cells | None
    sign: int = 1

    @cached_property
    def _rows(self) -> Vector:
        clusters = sorted({key[0] for key in self.readings})
        sides = (self.own,) if self.other is None else (self.own, self.other)
        return np.hstack([tables({key: side[key] for key in self.readings}, clusters) for side in sides])

    def _statistic(self, totals: Vector) -> Vector:
        of = RATIOS[self.metric.name]
        value = of(totals[..., :4]) - (0 if self.other is None else of(totals[..., 4:]))
        # Rounded, or the residue of floating point could pass for a gain.
        return np.round(self.sign * value, 12) + 0.0

    @property
    def mean(self) -> float:
        return float(self._statistic(self._rows.sum(axis=0)))

    def mirrored(self) -> RatioEvidence:
        return replace(self, span=Span(-self.span.high, -self.span.low), sign=-self.sign)

    def at_worst(self) -> RatioEvidence:
        """Each missing unit goes against the claim. Where neither side shows its label, so does that."""
        if not self.missing:
            return self
        return min(self._filled(good=True), self._filled(good=False), key=lambda filled: filled.mean)

    def _filled(self, *, good: bool) -> RatioEvidence:
        known = {**(self.other or {}), **self.own}
        labels = {key: is_good(known[key]) if key in known else good for key in self.missing}
        own = {**self.own, **{key: cell(label, self.sign < 0) for key, label in labels.items()}}
        other = self.other and {
            **self.other,
            **{key: cell(label, self.sign > 0) for key, label in labels.items()},
        }
        readings = {**self.readings, **dict.fromkeys(self.missing, 0.0)}
        return replace(self, readings=readings, missing=frozenset(), own=own, other=other)

    def on_profile(self, profile: str) -> RatioEvidence:
        part = super().on_profile(profile)
        return replace(self, readings=part.readings, missing=part.missing)

    def lower(self, alpha: float, method: BoundMethod) -> float | None:
        bound = (
            confusion.lower_bound(self._rows, self._statistic, alpha, self.seed) if self.readings else None
        )
        return None if bound is None else self.span.clip(bound)

    def upper(self, alpha: float, method: BoundMethod) -> float | None:
        bound = self.mirrored().lower(alpha, method)
        return None if bound is None else 0.0 - bound


def gather(card: Scorecard, name: str, rules: Rules, minus: Scorecard | None = None) -> Evidence:
    """Raises `Incomparable` if there is nothing to go on, or a value breaks the metric's declared range."""
    metric = rules.metric(name)
    for side in (card,) if minus is None else (card, minus):
        require_in_range(side, metric)
    if minus is None:
        readings, span, due = card.readings(name), metric.span, card.due(name)
    else:
        readings, span, due = (
            card.minus(minus, name),
            metric.span.differences,
            card.due(name) | minus.due(name),
        )
    if not readings:
        raise Incomparable(f"no unit has a value for `{name}`" + (" on both sides" if minus else ""))
    facts = metric, span, readings, frozenset(due - readings.keys()), rules.seed
    if metric.is_ratio:
        return RatioEvidence(*facts, card.cells, None if minus is None else minus.cells)
    return Evidence(*facts)


def require_in_range(card: Scorecard, metric: Metric) -> None:
    values, span = card.readings(metric.name).values(), metric.span
    if not span.holds(values):
        stray = min(values) if min(values) < span.low else max(values)
        raise Incomparable(
            f"`{card.candidate}` reported a `{metric.name}` of {stray:g}, "
            f"outside the declared range of {span.low:g} to {span.high:g}"
        )


def method_label(metric: Metric, method: BoundMethod) -> str:
    if metric.name == SIZE:
        return "exact"
    return "bootstrap (approximate)" if method == "bootstrap" else method
