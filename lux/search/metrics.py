"""What can be measured, the rules that a campaign selects by, and whether those rules make sense."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from lux.core.errors import suggest
from lux.core.money import dollars
from lux.search.confusion import RATIOS
from lux.spec.objectives import Constraint, Method, MetricSpec, Objectives, Promotion
from lux.stats.bounds import UNIT, BoundMethod, Span

SIZE = "subject_bytes"
Fault = tuple[tuple[str | int, ...], str]


@dataclass(frozen=True, slots=True)
class Metric:
    name: str
    span: Span = field(default_factory=Span)
    higher_is_better: bool = True

    @property
    def in_points(self) -> bool:
        return self.name in ("score", "pass_rate")

    @property
    def is_ratio(self) -> bool:
        """Worked out from a whole table of verdicts, and no mean over cases."""
        return self.name in RATIOS

    def method(self, asked: Method) -> BoundMethod:
        if asked == "auto":
            return "dirichlet" if self.span.bounded and not self.is_ratio else "bootstrap"
        return asked

    def show(self, value: float) -> str:
        if self.name == "cost_usd":
            return "−" * (value < 0) + dollars(abs(value))
        return (f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}").replace("-", "−")

    def show_change(self, change: float) -> str:
        """Signed, and in points of 100 for a score."""
        size = self.show(abs(change))
        if self.in_points:
            size = f"{abs(change) * 100:.0f}" if abs(change) >= 0.1 else f"{abs(change) * 100:.2g}"
        return ("+" if change > 0 else "−" if change < 0 else "") + size


BUILT_IN: Mapping[str, Metric] = {
    "score": Metric("score", UNIT),
    "pass_rate": Metric("pass_rate", UNIT),
    **{
        name: Metric(name, Span(0.0), higher_is_better=False)
        for name in ("cost_usd", "tokens", "judge_tokens", "latency_ms", "tool_calls", "interrupts", SIZE)
    },
    "grader.kappa": Metric("grader.kappa", Span(-1.0, 1.0)),
    **{
        f"grader.{name}": Metric(f"grader.{name}", UNIT)
        for name in ("agreement", "precision", "recall", "f1", "coverage")
    },
    **{
        f"grader.{name}": Metric(f"grader.{name}", UNIT, higher_is_better=False)
        for name in ("false_positive_rate", "false_negative_rate", "abstention", "score_error")
    },
}


@dataclass(frozen=True, slots=True)
class Rules:
    objectives: Objectives = field(default_factory=Objectives)
    promotion: Promotion = field(default_factory=Promotion)
    metrics: Mapping[str, MetricSpec] = field(default_factory=dict)
    max_error_rate: float = 0.0
    racing: bool = True
    seed: int = 0
    grader: bool = False
    """Whether the campaign tunes a judge, and so has the `grader.*` metrics."""

    def metric(self, name: str) -> Metric:
        if name in BUILT_IN:
            return BUILT_IN[name]
        spec = self.metrics[name]
        span = Span(-math.inf if spec.min is None else spec.min, math.inf if spec.max is None else spec.max)
        return Metric(name, span, spec.better == "higher")

    @property
    def quality(self) -> Metric:
        """What candidates are ranked and raced on: the promotion metric, unless that is one to keep low."""
        metric = self.metric(self.promotion.metric)
        return metric if metric.higher_is_better else BUILT_IN["score"]

    def tolerates(self, missing: int, of: int) -> bool:
        return missing < of and missing <= self.max_error_rate * of + 1e-9


def check_rules(rules: Rules, pass_fail: bool) -> list[Fault]:
    """Each fault, with its path in the campaign file. `pass_fail` says that every score is 0 or 1."""
    faults: list[Fault] = [
        (("metrics", name), f"`{name}` is a built-in metric. Give yours another name.")
        for name in rules.metrics
        if name in BUILT_IN
    ]
    for index, constraint in enumerate(rules.objectives.constraints):
        found = _constraint_faults(constraint, rules, pass_fail)
        faults += [(("objectives", "constraints", index, *path), message) for path, message in found]
    faults += [(("objectives", "minimize", *path), message) for path, message in _minimize_faults(rules)]
    return faults + [(("promotion", *path), message) for path, message in _promotion_faults(rules)]


def _unknown(name: str, rules: Rules) -> str | None:
    offered = [each for each in BUILT_IN if rules.grader or not each.startswith("grader.")]
    if name in offered or name in rules.metrics:
        return None
    if name in BUILT_IN:
        return f"`{name}` is only measured in a grader campaign, whose profiles have `driver: judge`."
    hint = suggest(name, [*offered, *rules.metrics])
    return f"Unknown metric `{name}`. {hint} Declare one of your own under `metrics`."


def _constraint_faults(constraint: Constraint, rules: Rules, pass_fail: bool) -> Iterator[Fault]:
    if message := _unknown(constraint.metric, rules):
        yield ("metric",), message
        return
    metric, paired = rules.metric(constraint.metric), constraint.relative_to is not None
    span = metric.span.differences if paired else metric.span
    for key, limit in (("min", constraint.min), ("max", constraint.max)):
        if limit is not None and not span.holds([limit]):
            what = f"a difference in `{metric.name}`" if paired else f"`{metric.name}`"
            yield (key,), _out_of_range(f"{key}: {limit:g}", what, span, metric)
    if constraint.confidence and (why := _unsuited(constraint.confidence.method, metric, paired, pass_fail)):
        yield ("confidence", "method"), why


def _minimize_faults(rules: Rules) -> Iterator[Fault]:
    for index, name in enumerate(rules.objectives.minimize):
        if message := _unknown(name, rules):
            yield (index,), message
        elif name in rules.objectives.minimize[:index]:
            yield (index,), f"`{name}` is listed twice. Keep one."
        elif rules.metric(name).higher_is_better:
            fix = "Take it out" if name in BUILT_IN else "Declare it with `better: lower`"
            yield (index,), f"A higher `{name}` is better, so minimizing it would pick the worst. {fix}."


def _promotion_faults(rules: Rules) -> Iterator[Fault]:
    promotion = rules.promotion
    if message := _unknown(promotion.metric, rules):
        yield ("metric",), message
        return
    metric = rules.metric(promotion.metric)
    if abs(promotion.min_gain) >= metric.span.width:
        setting, what = f"min_gain: {promotion.min_gain:g}", f"a gain in `{metric.name}`"
        yield ("min_gain",), _out_of_range(setting, what, metric.span.differences, metric)
    if why := _unsuited(promotion.confidence.method, metric, paired=True, pass_fail=False):
        yield ("confidence", "method"), why


def _out_of_range(setting: str, what: str, span: Span, metric: Metric) -> str:
    fix = "Write a fraction: 0.05 for 5 points." if metric.in_points else "Choose a value inside that."
    return f"`{setting}` decides nothing, as {what} lies between {span.low:g} and {span.high:g}. {fix}"


def _unsuited(method: Method, metric: Metric, paired: bool, pass_fail: bool) -> str | None:
    if metric.is_ratio and method not in ("auto", "bootstrap"):
        return f"`{method}` bounds a mean over cases, which `{metric.name}` is not. Use `auto`."
    if method == "wilson" and paired:
        return "`wilson` bounds one candidate's pass rate, not a difference between two. Use `auto`."
    verdicts = metric.name == "score" or (metric.name.startswith("grader.") and "score" not in metric.name)
    if method == "wilson" and not (metric.name == "pass_rate" or (verdicts and pass_fail)):
        return (
            f"`wilson` is for pass/fail results, and `{metric.name}` can take other values than 0 and 1. "
            "Use `auto`, or constrain `pass_rate`."
        )
    if method in ("dirichlet", "hoeffding") and not metric.span.bounded:
        declare = "" if metric.name in BUILT_IN else ", or declare its `min` and `max` under `metrics`"
        return (
            f"`{method}` needs a metric with a least and a greatest value, and `{metric.name}` is unbounded. "
            f"Use `bootstrap`, which is approximate{declare}."
        )
    return None
