"""The observations behind one claim about a metric, and the bounds that they allow."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from lux.search.metrics import SIZE, Metric, Rules
from lux.search.scorecard import Incomparable, Readings, Scorecard, UnitKey, by_cluster
from lux.stats.bootstrap import FEWEST_OBSERVATIONS
from lux.stats.bounds import BoundMethod, Span, lower_bound, upper_bound
from lux.stats.sample import mean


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
    return Evidence(metric, span, readings, frozenset(due - readings.keys()), rules.seed)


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
