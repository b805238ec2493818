"""Reads the table that ships with genai-prices. Nothing is fetched."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.parse import urlsplit

from genai_prices import types
from genai_prices.data import providers

from lux.core.endpoints import base_url
from lux.core.money import ZERO
from lux.spec.model import ModelSpec

Rates = tuple[Decimal, Decimal | None, Decimal | None, Decimal]
"""Input, cache read, cache write and output."""

_KINDS = ("input_mtok", "cache_read_mtok", "cache_write_mtok", "output_mtok")
_SNAPSHOT_SUFFIX = re.compile(r"[-@](?:latest|\d{8}|\d{4}-\d\d-\d\d)$")
_CHARGES_FOR_SEARCHES = re.compile(r"(?<![a-z])search|deep-research|sonar|:online")


@dataclass(frozen=True, slots=True)
class Listing:
    rates: Mapping[int, Rates]
    """By the number of input tokens above which they hold, from 0."""
    assumptions: tuple[str, ...]


def look_up(spec: ModelSpec) -> Listing | None:
    url = base_url(spec.provider, spec.base_url)
    seller = next((provider for provider in providers if re.match(provider.api_pattern, url)), None)
    assumed = []
    if seller is None:
        seller = next(provider for provider in providers if provider.id == spec.provider)
        where = urlsplit(url).hostname
        assumed.append(
            f"{spec.label} at {where} is counted at {seller.name}'s price. If it differs, set `price`."
        )
    name = spec.name.lower()
    if seller.id == "openrouter":
        if name.endswith(":free"):
            return Listing({0: (ZERO, ZERO, ZERO, ZERO)}, ())
        assumed.append(f"{spec.label} is reserved at its listed price, and charged as OpenRouter reports.")
    model = seller.find_model(name, all_providers=providers)
    if model is None or not _names(model, name) or _CHARGES_FOR_SEARCHES.search(name):
        return None
    day = _prices_over_a_day(model)
    if not all(map(_is_by_tokens_alone, day)):
        return None
    if len(day) > 1:
        assumed.append(f"The price of {spec.label} changes during the day; the highest is counted.")
    starts = {0} | {tier.start for price in day for kind in _KINDS for tier in _tiers(getattr(price, kind))}
    return Listing({above: _highest(day, above) for above in sorted(starts)}, tuple(assumed))


def _names(model: types.ModelInfo, name: str) -> bool:
    """The table also matches by prefix, which would price a new `x-pro` as `x`. Only a date may differ."""
    if name.startswith("ft:"):
        return model.id.startswith("ft:")
    known = {model.id.lower(), *_spelled_names(model.match)}
    return name in known or _SNAPSHOT_SUFFIX.sub("", name) in known or _matches_whole(model.match, name)


def _spelled_names(clause: types.MatchLogic) -> Iterator[str]:
    if isinstance(clause, types.ClauseOr):
        for option in clause.or_:
            yield from _spelled_names(option)
    elif isinstance(clause, types.ClauseEquals):
        yield clause.equals.lower()
    elif isinstance(clause, types.ClauseStartsWith):
        yield clause.starts_with.lower().rstrip("-@")
    elif isinstance(clause, types.ClauseContains):
        yield clause.contains.lower()


def _matches_whole(clause: types.MatchLogic, name: str) -> bool:
    if isinstance(clause, types.ClauseOr):
        return any(_matches_whole(option, name) for option in clause.or_)
    return isinstance(clause, types.ClauseRegex) and bool(re.fullmatch(clause.regex, name))


def _prices_over_a_day(model: types.ModelInfo) -> list[types.ModelPrice]:
    now = datetime.now(UTC)
    found: list[types.ModelPrice] = []
    for quarter in range(24 * 4 if model.prices else 0):
        price = model.get_prices(now + timedelta(minutes=15 * quarter))
        if not any(price is seen for seen in found):
            found.append(price)
    return found or [types.ModelPrice()]


def _is_by_tokens_alone(price: types.ModelPrice) -> bool:
    """An entry with no rates may be a free model or a router, and a fee for each request has no token."""
    if price.input_mtok is None or price.output_mtok is None or price.requests_kcount:
        return False
    return vars(price).get("output_reasoning_mtok") in (None, price.output_mtok)


def _tiers(rate: Decimal | types.TieredPrices | None) -> list[types.Tier]:
    return rate.tiers if isinstance(rate, types.TieredPrices) else []


def _highest(day: list[types.ModelPrice], above: int) -> Rates:
    sent, read, written, output = ([_rate(getattr(price, kind), above) for price in day] for kind in _KINDS)
    return _most(sent) or ZERO, _most(read), _most(written), _most(output) or ZERO


def _most(rates: list[Decimal | None]) -> Decimal | None:
    return None if None in rates else max(rate for rate in rates if rate is not None)


def _rate(rate: Decimal | types.TieredPrices | None, above: int) -> Decimal | None:
    if not isinstance(rate, types.TieredPrices):
        return rate
    return next((tier.price for tier in reversed(rate.tiers) if tier.start <= above), rate.base)
