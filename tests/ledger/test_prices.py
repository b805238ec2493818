from decimal import Decimal

import pytest
from genai_prices import Usage as TableUsage
from genai_prices import calc_price

from lux.core.money import FREE, Usage
from lux.ledger.prices import dearer_params, tariff_for
from lux.spec.model import ModelSpec
from tests.support.providers import plain_environment as plain_environment


def spec(label, **settings):
    provider, _, name = label.partition("/")
    return ModelSpec.model_validate({"provider": provider, "name": name, **settings})


def tariff(label, **settings):
    return tariff_for(spec(label, **settings))


def test_cached_tokens_cost_the_cached_price():
    given = tariff("openai/gpt-5", price={"input": 2.5, "cache_read": 0.25, "output": 10})
    assert given.price(1000).cost(Usage(cache_read=1000)) == Decimal("0.00025")
    assert (given.source, given.assumptions) == ("campaign", ())


def test_a_missing_cached_price_is_an_assumption():
    given = tariff("openai/m", price={"input": 2.5, "output": 10})
    assert given.price(1000).cost(Usage(cache_read=1000)) == Decimal("0.0025")
    assert "no `cache_read` price" in given.assumptions[0]


@pytest.mark.parametrize(("params", "rate"), [({}, "2.5"), ({"cache_control": {"ttl": "1h"}}, "4")])
def test_anthropic_cache_writes_cost_more(params, rate):
    given = tariff("anthropic/m", price={"input": 2, "cache_read": 0.2, "output": 10}, params=params)
    assert given.price(1).cache_write == Decimal(rate)
    assert "no `cache_write` price" in given.assumptions[0]


def test_models_on_this_machine_are_free_unless_priced():
    assert tariff("local/m").price(1) == tariff("ollama/m").price(1) == FREE
    assert tariff("ollama/m").source == "free"
    assert tariff("ollama/m", price={"input": 1, "output": 1}).source == "campaign"
    assert tariff("python/gpt-5", function="a:b") is None


@pytest.mark.parametrize(
    "label",
    [
        "openai/gpt-5-mini",
        "openai/GPT-4o-2024-05-13",
        "openai/gpt-5.4",
        "anthropic/claude-sonnet-4-5-20250929",
        "anthropic/claude-sonnet-4-20250514",
        "anthropic/claude-haiku-4-5",
        "openrouter/openai/gpt-5-mini",
        "openrouter/nousresearch/hermes-4-70b",
        "openrouter/allenai/molmo-7b-d:free",
    ],
)
@pytest.mark.parametrize("sent", [1000, 200_000, 200_001, 300_000])
def test_table_prices_agree_with_the_library(label, sent):
    provider, _, name = label.partition("/")
    expected = calc_price(
        TableUsage(input_tokens=sent, cache_read_tokens=600, cache_write_tokens=100, output_tokens=50),
        name,
        provider_id=provider,
    )
    found = tariff(label)
    cost = found.price(sent).cost(Usage(sent - 700, 600, 100, 50))
    assert (found.source, cost) == ("table", expected.total_price)
    assert cost <= found.most_cost(Usage(input=sent, output=50))


def test_a_small_call_does_not_reserve_a_dearer_tier():
    assert tariff("anthropic/claude-sonnet-4-5").most_cost(Usage(input=1000, output=100)) == Decimal(
        "0.00525"
    )


@pytest.mark.parametrize(
    "label",
    [
        "openai/stand-in",
        "openai/gpt-5-nano-pro",
        "anthropic/claude-opus-4-10",
        "openai/my-moderation-model",
        "openai/gpt-4o-search-preview",
        "openai/whisper-1",
        "openrouter/openrouter/auto",
        "openrouter/openai/gpt-5-mini:online",
    ],
)
def test_a_doubtful_price_is_no_price(label):
    assert tariff(label) is None


@pytest.mark.parametrize(
    "params",
    [
        {"service_tier": "priority"},
        {"speed": "fast"},
        {"web_search_options": {}},
        {"cache_control": {"ttl": "1h"}},
        {"tools": [{"type": "web_search_20250305"}]},
    ],
)
def test_params_that_raise_the_price_need_one_given(params):
    assert tariff("openai/gpt-5", params=params) is None
    assert dearer_params(spec("openai/gpt-5", params=params)) == list(params)


def test_ordinary_params_keep_the_price():
    params = {"service_tier": "default", "temperature": 0, "tools": [{"type": "function"}]}
    assert tariff("openai/gpt-5", params=params) == tariff("openai/gpt-5")


def test_the_host_decides_whose_price_it_is(monkeypatch):
    gateway = tariff("openai/gpt-5", base_url="http://gateway.test/v1")
    assert gateway.base == tariff("openai/gpt-5").base and "gateway.test" in gateway.assumptions[0]
    monkeypatch.setenv("OPENAI_BASE_URL", "https://api.deepseek.com/v1")
    assert tariff("openai/gpt-5") is None


def test_a_price_by_time_of_day_counts_at_its_highest():
    found = tariff("openai/deepseek-chat", base_url="https://api.deepseek.com")
    assert found.base.input == Decimal("0.27") and "highest" in found.assumptions[0]
