from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lux.core.money import Price, Usage, dollars, exact

PRICE = Price(*map(Decimal, ("2", "0.20", "2.50", "10")))
USAGES = st.builds(Usage, *[st.integers(0, 10**9)] * 4)


def test_a_cost_is_exact():
    assert exact(PRICE.cost(Usage(input=300, cache_read=600, cache_write=100, output=50))) == "0.00147"


@given(USAGES, USAGES)
def test_costs_add_up_and_stay_under_their_ceiling(first, second):
    assert PRICE.cost(first + second) == PRICE.cost(first) + PRICE.cost(second)
    assert PRICE.cost(first) <= PRICE.most_cost(Usage(input=first.total - first.output, output=first.output))


@pytest.mark.parametrize("count", [-1, 1.0, True, "1", None, 2**48])
def test_a_token_count_is_a_whole_number(count):
    with pytest.raises(ValueError, match="whole number"):
        Usage(output=count)


@pytest.mark.parametrize(
    ("amount", "shown"),
    [
        (0, "$0.00"),
        (0.5, "$0.50"),
        (0.001474, "$0.00147"),
        (1e-7, "$0.0000001"),
        (0.9999, "$1.00"),
        (1234.5, "$1,234.50"),
    ],
)
def test_dollars_for_people(amount, shown):
    assert dollars(amount) == shown


def test_exact_amounts_have_no_exponent():
    assert [exact(Decimal(text)) for text in ("1E+2", "1.50", "1E-9")] == ["100", "1.5", "0.000000001"]
