import numpy as np
import pytest
from scipy import stats

from lux.stats.bounds import UNIT
from lux.stats.power import cases_to_confirm, detectable_gain, power


@pytest.mark.parametrize(("n", "gain"), [(398, 0.05), (134, 0.10), (50, 0.20)])
def test_detectable_gain(n, gain):
    assert detectable_gain(n, 0.05) == pytest.approx(gain, abs=0.003)


@pytest.mark.parametrize(("n", "gain"), [(134, 0.05), (66, 0.10), (33, 0.20)])
def test_with_no_regressions_power_is_the_chance_of_five_wins(n, gain):
    assert power(n, gain, 0.05, regress=0) == pytest.approx(stats.binom.sf(4, n, gain))


@pytest.mark.parametrize("n", [0, 1, 4])
def test_a_tiny_split_confirms_nothing(n):
    assert detectable_gain(n, 0.05) is None


@pytest.mark.parametrize("method", ["dirichlet", "hoeffding", "bootstrap"])
def test_the_large_sample_formula_continues_the_exact_one(method):
    assert detectable_gain(1001, 0.05, method) == pytest.approx(detectable_gain(1000, 0.05, method), rel=0.03)


def test_a_stricter_gate_needs_a_larger_gain():
    assert detectable_gain(100, 0.05) < detectable_gain(100, 0.005) < detectable_gain(100, 0.05, "hoeffding")


@pytest.mark.parametrize("method", ["dirichlet", "hoeffding", "bootstrap"])
def test_the_cases_asked_for_give_about_eighty_percent_power(method):
    needed = cases_to_confirm([1] * 3 + [-1] + [0] * 16, 0, 0.05, method, UNIT.differences)
    assert power(needed, 0.10, 0.05, method) == pytest.approx(0.8, abs=0.06)


def test_cases_for_a_continuous_gain():
    gains = 0.1 + 0.2 * stats.norm.ppf(np.arange(0.5, 20) / 20)
    assert cases_to_confirm(gains, 0, 0.05, "dirichlet", UNIT.differences) == pytest.approx(54, abs=5)


@pytest.mark.parametrize("gains", [[], [0, 0], [1, -1, -1], [1, -1, 1e-6]])
def test_no_number_of_cases_confirms_no_gain(gains):
    assert cases_to_confirm(gains, 0, 0.05, "dirichlet", UNIT.differences) is None
