import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lux.search.scorecard import Incomparable, Scorecard, Summary
from tests.support.scorecards import card, passing, unit


def test_repetitions_then_profiles_then_cases_are_averaged():
    outcomes = [
        *(unit("a", score, cluster="x", repetition=r) for r, score in enumerate([1, 1, 1, 0])),
        unit("a", 0.25, cluster="x", profile="large"),
        unit("b", 0.0, cluster="x"),
        unit("c", 1.0),
    ]
    scores = Scorecard("v", 1, outcomes)
    assert scores.observations() == {"x": 0.25, "c": 1.0}
    assert (scores.summary().mean, scores.summary().n) == (0.625, 2)
    assert scores.profile_means() == {"large": 0.25, "mini": 0.6875}


def test_repeating_a_case_does_not_narrow_the_interval():
    once = card("v", passing(8, 9))
    thrice = [unit(o.case, o.score, repetition=r) for o in once.outcomes for r in (1, 2, 3)]
    assert Scorecard("v", 1, thrice).summary() == once.summary()
    assert (once.summary().lower, once.summary().upper) == pytest.approx((0.565, 0.980), abs=1e-3)


def test_errors_are_shown_and_never_scored():
    assert str(card("v", [1.0, None, None, None]).summary()) == "1.00, 1 of 4 scored, 3 errors"
    assert card("v", [None, None]).summary() == Summary(None, None, None, 0, 2, 2)
    assert card("v", []).summary() == Summary(None, None, None, 0, 0, 0)


def test_an_absent_metric_is_not_zero():
    scores = card("v", [1.0, 0.25], size=7, cost_usd=[0.5, None])
    assert scores.means() == {"score": 0.625, "pass_rate": 0.5, "cost_usd": 0.5, "subject_bytes": 7}
    assert scores.summary("cost_usd") == Summary(0.5, None, None, 1, 2, 0)


def test_differences_are_paired_and_need_one_basis():
    assert list(card("a", [1.0, None, 0.0]).minus(card("b", [0.25, 1.0])).values()) == [0.75]
    with pytest.raises(Incomparable, match="different assertions"):
        card("a", [1.0]).minus(card("b", [1.0, 0.0], basis="other"))


def test_a_unit_cannot_count_twice():
    with pytest.raises(ValueError, match="twice"):
        Scorecard("v", 1, [unit("a", 1.0)] * 2).summary()


@settings(max_examples=40)
@given(
    st.dictionaries(
        st.tuples(st.integers(0, 7), st.sampled_from("pq"), st.integers(1, 3)), st.none() | st.floats(0, 1)
    ),
    st.randoms(),
)
def test_order_does_not_matter(units, random):
    outcomes = [
        unit(str(case), score, cluster=str(case // 2), profile=profile, repetition=repetition)
        for (case, profile, repetition), score in units.items()
    ]
    a, b = Scorecard("v", 1, outcomes), Scorecard("v", 1, random.sample(outcomes, len(outcomes)))
    assert (a.summary(), a.means(), a.profile_means()) == (b.summary(), b.means(), b.profile_means())
