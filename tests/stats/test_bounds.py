import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from lux.stats.bounds import UNIT, Span, interval, lower_bound, upper_bound

METHODS = st.sampled_from(["dirichlet", "hoeffding", "bootstrap", "wilson"])
SCORES = st.lists(st.floats(0, 1) | st.sampled_from([0.0, 1.0]), min_size=5, max_size=20)


@pytest.mark.parametrize(("passes", "n"), [(8, 9), (0, 10), (10, 10), (52, 90)])
def test_a_pass_rate_shows_wilsons_interval(passes, n):
    expected = stats.binomtest(passes, n).proportion_ci(method="wilson")
    assert interval([1.0] * passes + [0.0] * (n - passes), UNIT) == pytest.approx(tuple(expected))


def test_hoeffding_scales_with_the_range():
    assert lower_bound([0.5] * 100, 0.05, "hoeffding", UNIT) == pytest.approx(0.377613, abs=1e-6)
    assert upper_bound([0.5] * 100, 0.05, "hoeffding", UNIT.differences) == pytest.approx(0.744775, abs=1e-6)


@pytest.mark.parametrize("n", [40, 1500])
def test_the_bootstrap_agrees_with_scipy(n):
    values = np.random.default_rng(n).lognormal(0, 1.5, n)
    reference = stats.bootstrap(
        (values,), np.mean, n_resamples=4000, confidence_level=0.9, method="percentile", random_state=0
    )
    found = [bound(values, 0.05, "bootstrap", Span()) for bound in (lower_bound, upper_bound)]
    assert found == pytest.approx(list(reference.confidence_interval), abs=0.25 * reference.standard_error)


def test_the_bootstrap_takes_five_values_and_follows_its_seed():
    values = [0.3, 1.7, 2.2, 9.1, 4.6, 5.3, 0.01]
    assert lower_bound(values[:4], 0.05, "bootstrap", Span()) is None
    first, again, other = (lower_bound(values, 0.05, "bootstrap", Span(), seed) for seed in (1, 1, -2))
    assert first == again != other


def test_the_bootstrap_keeps_widening_beyond_its_resamples():
    values = np.random.default_rng(0).normal(size=50)
    assert lower_bound(values, 1e-6, "bootstrap", Span()) < lower_bound(values, 1e-5, "bootstrap", Span())


@settings(max_examples=60)
@given(SCORES, METHODS, st.randoms())
def test_order_does_not_matter(values, method, random):
    shuffled = random.sample(values, len(values))
    assert lower_bound(shuffled, 0.05, method, UNIT) == lower_bound(values, 0.05, method, UNIT)


@settings(max_examples=60)
@given(SCORES, METHODS)
def test_bounds_nest_as_the_level_rises(values, method):
    lowers = [lower_bound(values, alpha, method, UNIT) for alpha in (0.001, 0.05, 0.2)]
    uppers = [upper_bound(values, alpha, method, UNIT) for alpha in (0.2, 0.05, 0.001)]
    assert all(a <= b + 1e-9 for a, b in pairwise([0, *lowers, np.mean(values), *uppers, 1]))


@settings(max_examples=60)
@given(SCORES)
def test_an_interval_holds_its_mean(values):
    lower, upper = interval(values, UNIT)
    assert 0 <= lower <= np.mean(values) + 1e-12 <= upper + 2e-12 <= 1 + 2e-12


@pytest.mark.parametrize(("values", "span"), [([1.0], Span(0)), ([1.5], UNIT)])
@pytest.mark.parametrize("method", ["dirichlet", "hoeffding", "wilson"])
def test_a_bounded_method_refuses_values_without_bounds(values, span, method):
    with pytest.raises(ValueError, match="finite limits"):
        lower_bound(values, 0.05, method, span)


def test_selection_does_not_load_scipy():
    code = "import sys, lux.search.decision, lux.search.racing; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
