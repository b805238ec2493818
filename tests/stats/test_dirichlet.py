import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from lux.stats import dirichlet


@pytest.mark.parametrize(
    ("differences", "p", "bound"),
    [
        ([1] * 5, 0.031250, 0.098561),
        ([1] * 15 + [-1] * 5 + [0] * 80, 0.020695, 0.017522),
        ([0] * 20, 1, -0.139108),
        ([0.1] * 30, 0.057309, -0.004537),
        ([0.5, 0.25, -0.25, 0.75, 0, 0.5, 0.5, 1, 0.25, 0.5], 0.048108, 0.003877),
    ],
)
def test_reference_values(differences, p, bound):
    assert dirichlet.p_value(differences) == pytest.approx(p, abs=1e-6)
    assert dirichlet.lower_bound(differences, 0.05) == pytest.approx(bound, abs=1e-6)


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (7, 2), (3, 9), (300, 270), (5000, 4800)])
def test_pass_fail_differences_give_mcnemars_test(wins, losses):
    expected = stats.binomtest(wins, wins + losses, alternative="greater").pvalue
    assert dirichlet.p_value([1] * wins + [-1] * losses + [0] * 11) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("passes", "n"), [(1, 1), (8, 9), (40, 100), (60_000, 100_000)])
def test_a_pass_rate_gives_the_clopper_pearson_bound(passes, n):
    bound = dirichlet.lower_bound([1] * passes + [0] * (n - passes), 0.05, worst=0)
    assert bound == pytest.approx(stats.beta.ppf(0.05, passes, n - passes + 1), abs=1e-7)


def test_the_bound_is_a_quantile_of_randomly_weighted_means():
    random = np.random.default_rng(0)
    values = random.uniform(-0.5, 1, 12)
    means = random.dirichlet(np.ones(13), 100_000) @ np.append(values, -1)
    assert dirichlet.lower_bound(values, 0.05) == pytest.approx(np.quantile(means, 0.05), abs=0.004)


@pytest.mark.parametrize("rare_losses", [0, 1, 5, 100])
@pytest.mark.parametrize("alpha", [0.001, 0.05, 0.5])
def test_the_saddlepoint_stays_accurate_under_skew(rare_losses, alpha):
    values = [-1.0] * rare_losses + np.random.default_rng(1).uniform(0, 0.01, 300).tolist()
    bound = dirichlet.lower_bound(values, alpha, exact=False)
    assert dirichlet.p_value(values, bound) == pytest.approx(alpha, rel=0.03)


def test_many_continuous_values_approach_the_t_bound():
    values = np.random.default_rng(2).normal(0.01, 0.2, 100_000).clip(-1, 1)
    expected = stats.ttest_1samp(values, 0, alternative="greater").confidence_interval(0.95).low
    assert dirichlet.lower_bound(values, 0.05) == pytest.approx(expected, abs=3e-5)


@pytest.mark.parametrize(
    ("gain", "loss", "n"), [(0.02, 1, 160), (0.05, 0.9, 100), (0.3, 0.3, 30), (1, 0.1, 25)]
)
def test_no_two_point_null_is_rejected_over_five_percent_of_the_time(gain, loss, n):
    rejected = [k for k in range(n + 1) if dirichlet.p_value([-loss] * k + [gain] * (n - k)) <= 0.05]
    assert 0 < stats.binom.pmf(rejected, n, gain / (gain + loss)).sum() <= 0.05


@settings(max_examples=50)
@given(st.lists(st.integers(-99, 100).map(lambda x: x / 100), min_size=1, max_size=20), st.floats(0.001, 0.5))
def test_the_p_value_at_the_bound_is_alpha(values, alpha):
    assert dirichlet.p_value(values, dirichlet.lower_bound(values, alpha)) == pytest.approx(alpha, abs=1e-6)


def test_nothing_but_the_worst_gives_the_worst():
    assert dirichlet.lower_bound([-1, -1], 0.05) == dirichlet.lower_bound([], 0.05) == -1


@pytest.mark.parametrize("values", [[-1.5], [float("nan")], [0, float("inf")]])
def test_impossible_values_are_refused(values):
    with pytest.raises(ValueError, match="finite"):
        dirichlet.p_value(values)
