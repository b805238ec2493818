import asyncio
import json
from dataclasses import asdict, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.false_promotions import NAIVE, false_promotions
from lux.search.gate import Gain, judge
from lux.search.scorecard import Scorecard
from tests.support.scorecards import card, passing, rules, unit


def duel(wins, losses, ties, look=1, **settings):
    finalist = card("v", [1.0] * wins + [0.0] * losses + [1.0] * ties)
    baseline = card("baseline", [0.0] * wins + [1.0] * (losses + ties))
    return judge(finalist, baseline, rules(**settings), look)


def test_a_confirmed_gain():
    verdict = duel(15, 5, 80)
    assert verdict.passed
    assert (verdict.gain.estimate, verdict.gain.n, verdict.gain.method) == (0.1, 100, "dirichlet")
    assert verdict.gain.lower == pytest.approx(0.017522, abs=1e-6)
    assert verdict.reason == (
        "`v` is better than the baseline (+10 points, +1.8 to +18, on 100 test cases), "
        "confirmed with 95% confidence."
    )


def test_a_likely_gain_says_how_many_more_cases_would_settle_it():
    verdict = duel(5, 1, 14)
    assert (verdict.passed, verdict.vetoed, verdict.more_cases) == (False, False, 35)
    assert "likely better than the baseline (+20 points, −" in verdict.reason
    assert verdict.reason.endswith("not confirmed; about 35 more test cases would settle it.")


@pytest.mark.parametrize(
    ("wins", "losses", "words"),
    [(6, 5, "possibly better"), (3, 3, "not seen to be better"), (0, 9, "is worse")],
)
def test_weaker_evidence_gets_weaker_words(wins, losses, words):
    verdict = duel(wins, losses, 20)
    assert words in verdict.reason
    assert not verdict.passed
    assert (verdict.more_cases is not None) == (wins > losses)


def test_min_gain():
    assert not duel(15, 5, 80, min_gain=0.02).passed
    assert not duel(0, 0, 20, min_gain=-0.05).passed
    level = duel(0, 0, 60, min_gain=-0.05)
    assert level.passed
    assert "no worse than the baseline, to within 5 points" in level.reason


@pytest.mark.parametrize(
    ("look", "settings", "alpha"),
    [
        (1, {}, 0.05),
        (2, {}, 0.025),
        (3, {"top_k": 2}, 0.05 / 12),
        (3, {"repeated_looks": "warn"}, 0.05),
        (1, {"confidence": 0.99}, 0.01),
    ],
)
def test_looks_and_finalists_share_the_risk(look, settings, alpha):
    verdict = duel(5, 0, 5, look, **settings)
    assert verdict.alpha == pytest.approx(alpha)
    assert verdict.passed == (alpha > 1 / 32)
    assert (f"look {look}" in verdict.reason) == (look > 1)


def test_a_missing_pair_is_the_worst_difference():
    baseline = card("baseline", [0.0] * 4)
    for finalist in (card("v", [1.0, None, None, None]), card("v", [1.0])):
        verdict = judge(finalist, baseline, rules(), 1)
        assert (verdict.passed, verdict.gain.estimate, verdict.gain.n) == (False, -0.5, 4)
        assert "Missing results (3)" in verdict.reason
    assert (
        judge(card("v", [1.0] * 4), card("baseline", [0.0, None, None, None]), rules(), 1).gain.estimate
        == -0.5
    )


def test_a_case_that_nothing_scores_is_not_a_loss():
    ungraded = replace(unit("note", 1.0), score=None)
    finalist = Scorecard("v", 1, [*card("v", [1.0] * 5).outcomes, ungraded])
    baseline = Scorecard("baseline", 1, [*card("baseline", [0.0] * 5).outcomes, ungraded])
    verdict = judge(finalist, baseline, rules(), 1)
    assert (verdict.passed, verdict.gain.n) == (True, 5)


def test_many_units_in_few_clusters_are_little_evidence():
    def clustered(name, score):
        return Scorecard(name, 1, [unit(f"c{i}", score, cluster=str(i % 3)) for i in range(90)])

    verdict = judge(clustered("v", 1.0), clustered("baseline", 0.0), rules(), 1)
    assert (verdict.passed, verdict.gain.n) == (False, 3)
    assert "3 test clusters" in verdict.reason


def test_different_bases_are_never_compared():
    verdict = judge(card("v", [1.0] * 30, basis="lenient"), card("baseline", [0.0] * 30), rules(), 1)
    assert (verdict.passed, verdict.gain) == (False, Gain(None, None, None, 0, "dirichlet"))
    assert "different assertions" in verdict.reason


def test_a_test_constraint_vetoes_a_confirmed_gain():
    given = rules({"metric": "tokens", "max": 10, "split": "test"})
    verdict = judge(card("v", [1.0] * 30, tokens=11), card("baseline", [0.0] * 30), given, 1)
    assert (verdict.passed, verdict.vetoed, verdict.gain.lower > 0) == (False, True, True)
    assert "`tokens` is 11, over the maximum of 10" in verdict.reason


@pytest.mark.parametrize(("lost", "min_gain", "passed"), [(2, 0, True), (8, 0, False), (8, -0.2, True)])
def test_no_profile_may_be_clearly_worse(lost, min_gain, passed):
    finalist = card("v", {"large": [1.0] * 40, "small": passing(40 - lost, 40)})
    baseline = card("baseline", {"large": [0.0] * 40, "small": [1.0] * 40})
    verdict = judge(finalist, baseline, rules(min_gain=min_gain), 1)
    assert (verdict.passed, verdict.vetoed) == (passed, not passed)
    assert ("worse on profile `small`" in verdict.reason) != passed


def test_a_saving_is_a_gain_and_the_bootstrap_is_labelled():
    cheap, dear = (
        card("v", [1.0] * 10, cost_usd=[0.01, 0.02] * 5),
        card("baseline", [1.0] * 10, cost_usd=0.05),
    )
    verdict = judge(cheap, dear, rules(metric="cost_usd"), 1)
    assert (verdict.passed, verdict.gain.method) == (True, "bootstrap (approximate)")
    assert "+$0.035 saved in `cost_usd`" in verdict.reason
    assert "approximate" in verdict.reason
    assert not judge(dear, cheap, rules(metric="cost_usd"), 1).passed


def test_rounding_is_no_saving():
    baseline = card("baseline", [1.0] * 10, cost_usd=0.1 + 0.2)
    assert not judge(card("v", [1.0] * 10, cost_usd=0.3), baseline, rules(metric="cost_usd"), 1).passed


def test_size_is_known_exactly():
    verdict = judge(card("v", [1.0], size=60), card("baseline", [1.0]), rules(metric="subject_bytes"), 1)
    assert (verdict.passed, verdict.gain) == (True, Gain(40, 40, 40, 1, "exact"))


def test_a_value_outside_its_declared_range_voids_the_bound():
    given = rules(metric="stars", metrics={"stars": {"min": 1, "max": 5}})
    baseline = card("baseline", [1.0] * 20, stars=2)
    assert judge(card("v", [1.0] * 20, stars=5), baseline, given, 1).passed
    verdict = judge(card("v", [1.0] * 20, stars=50), baseline, given, 1)
    assert not verdict.passed
    assert "outside the declared range" in verdict.reason


def test_candidates_that_are_all_alike_are_rarely_promoted():
    promoted = asyncio.run(false_promotions("pass/fail", n=20, candidates=20, campaigns=60))
    assert promoted[NAIVE] > 45
    assert promoted["auto"] <= 3


SCORES = st.lists(st.none() | st.floats(0, 1) | st.sampled_from([0.0, 1.0]), max_size=8)


@settings(max_examples=80)
@given(
    SCORES,
    SCORES,
    st.sampled_from(["score", "pass_rate", "tokens", "subject_bytes"]),
    st.sampled_from(["auto", "hoeffding", "bootstrap", "wilson"]),
    st.sampled_from([0, -0.5, 0.1]),
)
def test_any_evidence_gives_a_verdict_that_agrees_with_its_bound(ours, theirs, metric, method, min_gain):
    given = rules(metric=metric, confidence=method, min_gain=min_gain, max_error_rate=0.5)
    verdict = judge(card("v", ours, tokens=ours), card("baseline", theirs, tokens=theirs), given, 1)
    lower = json.loads(json.dumps(asdict(verdict), allow_nan=False))["gain"]["lower"]
    assert verdict.passed == (lower is not None and lower > min_gain + 1e-12 * abs(min_gain))
    assert not (method == "wilson" and metric != "subject_bytes" and verdict.passed)
