"""What a campaign is after: its metrics, its constraints, and what a promotion takes."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lux.spec.base import OneOrMore, PositiveCount, Spec, Text, Texts

Method = Literal["auto", "dirichlet", "hoeffding", "bootstrap", "wilson"]
Amount = Annotated[float, Field(gt=-1e100, lt=1e100)]


def _check_order(least: float | None, most: float | None) -> None:
    if least is not None and most is not None and least > most:
        raise ValueError(f"`min` ({least:g}) is above `max` ({most:g}). Swap them.")


class Confidence(Spec):
    """How sure a claim must be."""

    method: Method = "auto"
    """`auto` is `dirichlet` for a metric with bounds, and the approximate `bootstrap` otherwise."""
    level: float = Field(default=0.95, ge=0.5, le=0.999999)
    """One-sided, as a fraction: 0.95, not 95."""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        if isinstance(value, str) and value.isalpha():
            return {"method": value}
        return {"level": value} if isinstance(value, str | float | int) else value


class MetricSpec(Spec):
    """A metric of the user's own."""

    min: Amount | None = None
    """The least value that a unit can report."""
    max: Amount | None = None
    """The greatest value that a unit can report."""
    better: Literal["higher", "lower"] = "higher"

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        _check_order(self.min, self.max)
        if self.min is not None and self.min == self.max:
            raise ValueError("`min` equals `max`, so the metric cannot vary. Widen the range.")
        return self


class Constraint(Spec):
    """A limit on a metric's mean. On validation it decides who is eligible; on test it can only veto."""

    metric: Text
    split: Literal["validation", "test"] = "validation"
    min: Amount | None = None
    max: Amount | None = None
    confidence: Confidence | None = None
    """Hold the limit against a confidence bound instead of the mean."""
    relative_to: Literal["baseline"] | None = None
    """Limit the paired difference, candidate minus baseline."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError(f"The constraint on `{self.metric}` limits nothing. Give it `min` or `max`.")
        _check_order(self.min, self.max)
        return self


class Objectives(Spec):
    """What candidates are ranked by, ahead of their score."""

    constraints: Annotated[tuple[Constraint, ...], OneOrMore] = ()
    minimize: Texts = ()
    """Metrics, in order: a later one only breaks the ties of an earlier one."""


class Promotion(Spec):
    """What a finalist must show on the test split to replace the baseline."""

    metric: Text = "score"
    min_gain: Amount = 0.0
    """The gain's lower bound must be above this. A negative value asks for "no worse than"."""
    confidence: Confidence = Field(default_factory=Confidence)
    top_k: PositiveCount = 1
    """How many finalists may be tried. They share the allowed risk."""
    repeated_looks: Literal["correct", "warn"] = "correct"
    """Whether to ask for more evidence, or only warn, when earlier runs have used these test cases."""
