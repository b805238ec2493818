"""The promotion gate: the one claim that a run makes, on cases that took no part in the choice."""

from __future__ import annotations

import math
from dataclasses import dataclass

from lux.search.constraints import breaches
from lux.search.evidence import Evidence, gather, method_label
from lux.search.metrics import SIZE, Metric, Rules
from lux.search.scorecard import ROUNDING, Incomparable, Scorecard
from lux.spec.objectives import Promotion
from lux.stats.bounds import BoundMethod
from lux.stats.power import cases_to_confirm

# An unconfirmed gain is called "likely" if it would have passed at this risk.
_LIKELY = 1 / 3


@dataclass(frozen=True, slots=True)
class Gain:
    """Finalist over baseline, or the saving where lower is better. Each bound is one-sided at alpha."""

    estimate: float | None
    lower: float | None
    upper: float | None
    n: int
    method: str


@dataclass(frozen=True, slots=True)
class Verdict:
    candidate: str
    passed: bool
    reason: str
    gain: Gain
    alpha: float
    more_cases: int | None
    """About how many more would confirm the gain that was seen, four times in five."""
    vetoed: bool
    """It broke a test constraint, or was clearly worse on a profile."""


def risk(promotion: Promotion, look: int) -> float:
    """The gate's alpha. Looks 1, 2, 3, … get 1, 1/2, 1/6, … of the risk, which sums to less than twice it."""
    share = look * (look - 1) if look > 1 and promotion.repeated_looks == "correct" else 1
    return round(1 - promotion.confidence.level, 12) / promotion.top_k / share


def judge(finalist: Scorecard, baseline: Scorecard, rules: Rules, look: int) -> Verdict:
    """`look` is 1 plus the number of other candidates that earlier runs scored on these test cases."""
    name, promotion, alpha = finalist.candidate, rules.promotion, risk(rules.promotion, look)
    metric = rules.metric(promotion.metric)
    method = metric.method(promotion.confidence.method)
    vetoes = [breach.reason for breach in breaches(finalist, baseline, rules, "test")]
    try:
        gains, missing = _gains(finalist, baseline, rules)
        gains.require_suited(method)
    except Incomparable as why:
        nothing = Gain(None, None, None, 0, method_label(metric, method))
        reason = f"`{name}` cannot be confirmed, as {why}."
        return Verdict(name, False, reason, nothing, alpha, None, bool(vetoes))
    lower, upper = gains.lower(alpha, method), gains.upper(alpha, method)
    gain = Gain(gains.mean, lower, upper, len(gains.values), method_label(metric, method))
    vetoes += _worse_profiles(gains, finalist.profiles, promotion)
    confirmed = _clears(lower, promotion.min_gain)
    seen, counted_in = _show_gain(gain, metric, finalist.counted_in), finalist.counted_in
    more_cases = None
    if vetoes:
        reason = f"`{name}` is vetoed on the test split: {'; '.join(vetoes)}. Its gain was {seen}."
    elif confirmed:
        confidence = f" with {(1 - alpha) * 100:.6g}% confidence" * (metric.name != SIZE)
        reason = f"`{name}` is {_claim(metric, promotion)} ({seen}), confirmed{confidence}."
    else:
        more_cases = _more_cases(gains, promotion.min_gain, alpha, method)
        reason = f"`{name}` {_doubt(gains, gain, promotion)} ({seen}), not confirmed"
        if more_cases:
            reason += f"; about {_count(more_cases, 'more test ' + counted_in)} would settle it"
        reason += "."
    reason = " ".join([reason, *_notes(promotion, look, missing)])
    return Verdict(name, confirmed and not vetoes, reason, gain, alpha, more_cases, bool(vetoes))


def _gains(finalist: Scorecard, baseline: Scorecard, rules: Rules) -> tuple[Evidence, int]:
    evidence = gather(finalist, rules.promotion.metric, rules, minus=baseline)
    if not evidence.span.bounded:
        # There is no true worst case to put in a gap, so only a tolerated few may be filled.
        evidence.require_enough(rules)
    gains = evidence if evidence.metric.higher_is_better else evidence.mirrored()
    return gains.at_worst(), len(evidence.missing)


def _clears(value: float | None, bar: float) -> bool:
    return value is not None and value - bar > ROUNDING * abs(bar)


def _worse_profiles(gains: Evidence, profiles: tuple[str, ...], promotion: Promotion) -> list[str]:
    """At the plain level and by the sharpest method: a stricter gate must not make harm harder to see."""
    if len(profiles) < 2 or gains.metric.name == SIZE:
        return []
    allowed, metric = min(promotion.min_gain, 0.0), gains.metric
    worse = []
    for profile in profiles:
        part = gains.on_profile(profile)
        if part.readings and part.mean < allowed:
            upper = part.upper(1 - promotion.confidence.level, metric.method("auto"))
            if upper is not None and upper < allowed:
                worse.append(f"it is clearly worse on profile `{profile}` ({_amount(part.mean, metric)})")
    return worse


def _more_cases(gains: Evidence, min_gain: float, alpha: float, method: BoundMethod) -> int | None:
    if gains.metric.is_ratio:
        return None
    total = cases_to_confirm(gains.values, min_gain, alpha, method, gains.span)
    if total is None or gains.metric.name == SIZE:
        return None
    more = total - len(gains.values)
    step = 1 if more < 10 else 5 if more < 100 else 10 ** (len(str(more)) - 2)
    return math.ceil(more / step) * step


def _count(number: int, plural: str) -> str:
    return f"{number:,} {plural.removesuffix('s') if number == 1 else plural}"


def _amount(change: float, metric: Metric) -> str:
    if metric.in_points:
        return f"{metric.show_change(change)} points" + " of pass rate" * (metric.name == "pass_rate")
    return f"{metric.show_change(change)} {'in' if metric.higher_is_better else 'saved in'} `{metric.name}`"


def _show_gain(gain: Gain, metric: Metric, counted_in: str) -> str:
    assert gain.estimate is not None and gain.lower is not None and gain.upper is not None
    if metric.name == SIZE:
        return _amount(gain.estimate, metric)
    between = f"{metric.show_change(gain.lower)} to {metric.show_change(gain.upper)}"
    cases = _count(gain.n, f"test {counted_in}")
    approximate = "; approximate, by bootstrap" * gain.method.startswith("bootstrap")
    return f"{_amount(gain.estimate, metric)}, {between}, on {cases}{approximate}"


def _claim(metric: Metric, promotion: Promotion) -> str:
    margin = metric.show_change(abs(promotion.min_gain)).lstrip("+") + " points" * metric.in_points
    if promotion.min_gain < 0:
        return f"no worse than the baseline, to within {margin}"
    return "better than the baseline" + f" by more than {margin}" * (promotion.min_gain > 0)


def _doubt(gains: Evidence, gain: Gain, promotion: Promotion) -> str:
    claim = _claim(gains.metric, promotion)
    if _clears(gain.estimate, promotion.min_gain):
        likely = _clears(gains.lower(_LIKELY, gains.metric.method("auto")), promotion.min_gain)
        return f"is {'likely' if likely else 'possibly'} {claim}"
    if gain.upper is not None and gain.upper < 0:
        return "is worse than the baseline"
    return f"was not seen to be {claim}"


def _notes(promotion: Promotion, look: int, missing: int) -> list[str]:
    notes = []
    if missing:
        notes.append(f"Missing results ({missing:,}) counted as the worst difference.")
    if look > 1:
        effect = (
            "the gate asked for more evidence"
            if promotion.repeated_looks == "correct"
            else "with `repeated_looks: warn` the risk of a false promotion is higher than stated"
        )
        notes.append(f"This is look {look} at these test cases, so {effect}.")
    return notes
