"""What a model's tokens cost: by the campaign's own price, or else by the genai-prices table."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

from lux.core.endpoints import SERVICES
from lux.core.money import FREE, Price, Usage
from lux.spec.model import ModelSpec

_FREE_PROVIDERS = ("local", "ollama")
_ANTHROPIC_WRITE_FACTOR = Decimal("1.25")
_ANTHROPIC_HOUR_WRITE_FACTOR = Decimal(2)
# These bring fees for searches, audio or images, another model's price, or a premium.
_DEARER_PARAMS = ("audio", "fallbacks", "mcp_servers", "models", "plugins", "preset", "web_search_options")
_USUAL_VALUES: dict[str, tuple[object, ...]] = {
    "service_tier": ("auto", "default", "standard_only", "flex"),
    "speed": ("standard",),
    "inference_geo": ("global",),
    "modalities": (["text"],),
}


@dataclass(frozen=True, slots=True)
class Tariff:
    source: Literal["campaign", "table", "free"]
    base: Price
    tiers: tuple[tuple[int, Price], ...] = ()
    """Ascending. A call with more input tokens than a tier's number pays that tier's price for all tokens."""
    assumptions: tuple[str, ...] = ()
    """Sentences for the user about what was not known."""

    def price(self, input_tokens: int) -> Price:
        """`input_tokens` counts those read from or written to a cache too."""
        for above, price in reversed(self.tiers):
            if input_tokens > above:
                return price
        return self.base

    def most_cost(self, ceiling: Usage) -> Decimal:
        most = self.base.most_cost(ceiling)
        for above, price in self.tiers:
            if ceiling.total - ceiling.output > above:
                most = max(most, price.most_cost(ceiling))
        return most


def tariff_for(spec: ModelSpec) -> Tariff | None:
    """None if the price is not known."""
    if (given := spec.price) is not None:
        price, assumed = _filled(spec, given.input, given.cache_read, given.cache_write, given.output)
        return Tariff("campaign", price, assumptions=assumed)
    if spec.provider in _FREE_PROVIDERS:
        return Tariff("free", FREE)
    if spec.provider not in SERVICES or dearer_params(spec):
        return None
    return _from_table(spec)


def dearer_params(spec: ModelSpec) -> list[str]:
    """The `params` that make a call cost more than the table says, so that the campaign must give a price."""
    params = {name: value for name, value in spec.params.items() if value is not None}
    found = [name for name in _DEARER_PARAMS if params.get(name, []) != []]
    found += [name for name, usual in _USUAL_VALUES.items() if name in params and params[name] not in usual]
    if _caches_for_an_hour(spec):
        found.append("cache_control")
    tools = params.get("tools")
    for tool in tools if isinstance(tools, list) else []:
        if isinstance(tool, dict) and tool.get("type") not in (None, "function", "custom"):
            return [*found, "tools"]
    return found


def _from_table(spec: ModelSpec) -> Tariff | None:
    from lux.ledger.price_table import look_up

    listing = look_up(spec)
    if listing is None:
        return None
    filled = {above: _filled(spec, *rates) for above, rates in listing.rates.items()}
    base, assumed = filled.pop(0)
    tiers = tuple((above, price) for above, (price, _) in sorted(filled.items()))
    if spec.params.get("service_tier") == "flex":
        assumed += (f"{spec.label} is counted at its standard price, though `flex` costs less.",)
    return Tariff("table", base, tiers, listing.assumptions + assumed)


def _filled(
    spec: ModelSpec, sent: Decimal, read: Decimal | None, written: Decimal | None, output: Decimal
) -> tuple[Price, tuple[str, ...]]:
    """A whole price, and what was assumed for the cache rates that are missing."""
    assumed = []
    if read is None:
        read = sent
        assumed.append(f"{spec.label} has no `cache_read` price, so cached tokens count at the input price.")
    if written is None and spec.provider == "anthropic":
        factor = _ANTHROPIC_HOUR_WRITE_FACTOR if _caches_for_an_hour(spec) else _ANTHROPIC_WRITE_FACTOR
        written = sent * factor
        assumed.append(
            f"{spec.label} has no `cache_write` price, so it is taken as {factor} × the input price."
        )
    return Price(sent, read, sent if written is None else written, output), tuple(assumed) if sent else ()


def _caches_for_an_hour(spec: ModelSpec) -> bool:
    control = spec.params.get("cache_control")
    return isinstance(control, dict) and control.get("ttl") == "1h"
