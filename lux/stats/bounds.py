"""One-sided confidence bounds on a mean, by any method."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from lux.stats import bootstrap, dirichlet
from lux.stats.sample import mean, z_score

BoundMethod = Literal["dirichlet", "hoeffding", "bootstrap", "wilson"]


@dataclass(frozen=True, slots=True)
class Span:
    """The values that an observation can take."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def bounded(self) -> bool:
        return math.isfinite(self.width)

    @property
    def differences(self) -> Span:
        return Span(-self.width, self.width)

    def holds(self, values: Collection[float]) -> bool:
        return not len(values) or (self.low <= min(values) and max(values) <= self.high)

    def clip(self, value: float) -> float:
        return min(max(value, self.low), self.high)


UNIT = Span(0.0, 1.0)


def lower_bound(
    values: Collection[float], alpha: float, method: BoundMethod, span: Span, seed: int = 0
) -> float | None:
    """The true mean is below this with probability `alpha` at most. None if there are too few values."""
    z = z_score(alpha)
    if not len(values):
        return None
    if method == "bootstrap":
        bound = bootstrap.lower_bound(values, alpha, seed)
        return span.clip(bound) if bound is not None and span.holds(values) else bound
    if not span.bounded or not span.holds(values):
        raise ValueError(f"`{method}` needs observations within known, finite limits.")
    if method == "dirichlet":
        return dirichlet.lower_bound(values, alpha, span.low)
    if method == "hoeffding":
        return span.clip(mean(values) - hoeffding_margin(len(values), alpha, span))
    return span.clip(span.low + span.width * _wilson((mean(values) - span.low) / span.width, len(values), z))


def upper_bound(
    values: Collection[float], alpha: float, method: BoundMethod, span: Span, seed: int = 0
) -> float | None:
    mirrored = lower_bound([-value for value in values], alpha, method, Span(-span.high, -span.low), seed)
    return None if mirrored is None else 0.0 - mirrored


def interval(values: Collection[float], span: Span, level: float = 0.95) -> tuple[float | None, float | None]:
    """A quick two-sided interval to show beside a mean. No decision rests on it."""
    alpha = (1 - level) / 2
    method: BoundMethod = "bootstrap"
    if span.bounded and span.holds(values):
        if not set(values) <= {span.low, span.high}:
            lower = dirichlet.lower_bound(values, alpha, span.low, exact=False)
            mirrored = dirichlet.lower_bound([-value for value in values], alpha, -span.high, exact=False)
            return lower, 0.0 - mirrored
        method = "wilson"
    return lower_bound(values, alpha, method, span), upper_bound(values, alpha, method, span)


def hoeffding_margin(n: int, alpha: float, span: Span) -> float:
    return span.width * math.sqrt(-math.log(alpha) / (2 * n))


def _wilson(rate: float, n: int, z: float) -> float:
    if rate <= 0:
        return 0.0
    spread = z * math.sqrt(max(rate * (1 - rate), 0) / n + z * z / (4 * n * n))
    return (rate + z * z / (2 * n) - spread) / (1 + z * z / n)
