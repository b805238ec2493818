"""Scorecards and selection rules, written briefly."""

from lux.search.metrics import Rules
from lux.search.outcome import Outcome
from lux.search.scorecard import Scorecard
from lux.spec.objectives import MetricSpec, Objectives, Promotion


def unit(case, score, *, profile="mini", cluster=None, repetition=1, basis="b", **metrics):
    """A score of None is an errored unit."""
    status = "errored" if score is None else "passed" if score >= 0.5 else "failed"
    known = {name: value for name, value in metrics.items() if value is not None}
    return Outcome(profile, case, cluster or case, repetition, status, score, basis, known)


def card(name, scores, *, size=100, basis="b", **metrics):
    """`scores` is a list, or a list for each profile. A metric is one value, or a list with one a case."""
    outcomes = []
    for profile, values in (scores if isinstance(scores, dict) else {"mini": scores}).items():
        for index, score in enumerate(values):
            own = {key: value[index] if isinstance(value, list) else value for key, value in metrics.items()}
            outcomes.append(unit(f"c{index}", score, profile=profile, basis=basis, **own))
    return Scorecard(name, size, outcomes)


def passing(count, of):
    return [1.0] * count + [0.0] * (of - count)


def rules(*constraints, minimize=(), metrics=None, max_error_rate=0.0, racing=True, **promotion):
    return Rules(
        objectives=Objectives.model_validate({"constraints": constraints, "minimize": minimize}),
        promotion=Promotion.model_validate(promotion),
        metrics={name: MetricSpec.model_validate(spec) for name, spec in (metrics or {}).items()},
        max_error_rate=max_error_rate,
        racing=racing,
    )
