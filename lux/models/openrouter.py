"""OpenRouter: Chat Completions, with the cost of each call in its reply."""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal

from lux.core.replies import Reply
from lux.models import wire
from lux.models.openai import OpenAIProvider

_DEAREST_CALL = 10**6


class OpenRouterProvider(OpenAIProvider):
    service = "openrouter"

    def _usual_cap(self) -> str:
        return "max_tokens"

    def _headers(self) -> dict[str, str]:
        return {**super()._headers(), "X-Title": "lux"}

    def _parse(self, body: bytes) -> object:
        return wire.parse_exactly(body)

    def _reply(self, data: wire.Fields) -> Reply | None:
        reply = super()._reply(data)
        return reply and replace(reply, cost_usd=_cost(wire.fields(data.get("usage"))))


def _cost(usage: wire.Fields) -> Decimal | None:
    cost = _amount(usage.get("cost"))
    if cost is None or usage.get("is_byok") is not True:
        return cost
    # With the user's own key, `cost` is just OpenRouter's fee, and the provider behind it bills the rest.
    upstream = _amount(wire.fields(usage.get("cost_details")).get("upstream_inference_cost"))
    return None if upstream is None else cost + upstream


def _amount(value: object) -> Decimal | None:
    if isinstance(value, bool) or not isinstance(value, int | Decimal) or not 0 <= value < _DEAREST_CALL:
        return None
    return Decimal(value)
