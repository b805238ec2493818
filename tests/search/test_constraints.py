import pytest

from lux.search.constraints import breaches
from tests.support.scorecards import card, passing, rules

BASELINE = card("baseline", passing(10, 20), cost_usd=0.02)


def broken(constraint, scores, split="validation", **settings):
    return breaches(scores, BASELINE, rules(constraint | {"split": split}, **settings), split)


def test_a_limit_that_is_just_met_holds_despite_rounding():
    assert broken({"metric": "score", "max": 0.3}, card("v", [0.1 + 0.2] * 20)) == ()


@pytest.mark.parametrize(("method", "bound"), [("wilson", 0.7383), ("hoeffding", 0.6263), ("auto", 0.7174)])
def test_with_confidence_the_bound_must_hold(method, bound):
    scores, limit = card("v", passing(18, 20)), {"metric": "pass_rate", "min": 0.8}
    assert broken(limit, scores) == ()
    [breach] = broken(limit | {"confidence": method}, scores)
    assert breach.violation == pytest.approx(0.8 - bound, abs=1e-4)
    assert f"is 0.9 and could be as low as {bound}" in breach.reason


def test_a_maximum_uses_the_upper_bound():
    limit = {"metric": "tokens", "max": 11, "confidence": "auto"}
    [breach] = broken(limit, card("v", [1.0] * 20, tokens=[0, 20] * 10))
    assert "as high as 14 at 95% confidence by bootstrap (approximate)" in breach.reason


def test_a_relative_limit_is_on_the_paired_difference():
    limit = {"metric": "cost_usd", "max": 0, "relative_to": "baseline"}
    assert broken(limit, card("v", [1.0] * 20, cost_usd=0.02)) == ()
    [breach] = broken(limit, card("v", [1.0] * 20, cost_usd=0.03))
    assert breach.violation == pytest.approx(0.5)
    assert breach.reason == "`cost_usd` minus the baseline's is $0.01, over the maximum of $0.00"


def test_the_baseline_is_surely_no_worse_than_itself():
    limit = {"metric": "score", "min": -0.01, "relative_to": "baseline", "confidence": "auto"}
    assert broken(limit, BASELINE) == ()
    assert len(broken(limit, card("twin", passing(10, 20)))) == 1


def test_on_test_a_missing_unit_counts_against_either_limit():
    scores = card("v", [0.5] * 10 + [None] * 10)
    low, high = broken({"metric": "score", "min": 0.4, "max": 0.6}, scores, "test")
    assert "0.25" in low.reason
    assert "0.75" in high.reason


@pytest.mark.parametrize(
    ("limit", "scores", "why"),
    [
        ({"metric": "score", "confidence": "wilson"}, card("v", [0.9] * 20), "pass/fail"),
        ({"metric": "tokens", "confidence": "hoeffding"}, card("v", [1.0] * 20, tokens=1), "unbounded"),
        ({"metric": "tokens", "confidence": "auto"}, card("v", [1.0] * 3, tokens=1), "at least 5"),
        ({"metric": "tokens"}, card("v", [1.0] * 2, tokens=[1, None]), "only 1 of 2"),
        ({"metric": "own"}, card("v", [1.0] * 20, own=7), "outside the declared range of 0 to 1"),
    ],
)
def test_a_limit_that_cannot_be_checked_is_broken(limit, scores, why):
    [breach] = broken(limit | {"min": 0.1}, scores, metrics={"own": {"min": 0, "max": 1}})
    assert breach.violation is None
    assert why in breach.reason


def test_only_the_named_split_is_held():
    given = rules({"metric": "score", "min": 0.9, "split": "test"})
    assert breaches(BASELINE, BASELINE, given, "validation") == ()
    assert len(breaches(BASELINE, BASELINE, given, "test")) == 1
