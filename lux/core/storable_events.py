"""Make what an agent or a model wrote fit to store: valid JSON, with no key in it."""

from __future__ import annotations

from dataclasses import replace

import orjson

from lux.core.secrets import redact
from lux.core.text import storable
from lux.core.transcript import Event, Said, ToolCall, ToolResult


def clean(text: str) -> str:
    return text and storable(redact(text))


def fit_to_store(event: Event) -> Event:
    if isinstance(event, ToolCall):
        return ToolCall(storable(event.name), _clean_data(event.input), storable(event.id))
    if isinstance(event, ToolResult):
        return replace(event, name=storable(event.name), text=clean(event.text), id=storable(event.id))
    if isinstance(event, Said):
        return replace(event, text=clean(event.text))
    return replace(event, request=clean(event.request), answer=event.answer and clean(event.answer))


def _clean_data(data: object) -> object:
    try:
        # Nested, so that data which is too deep for a stored result is found out now.
        text = clean(orjson.dumps([[[[[[data]]]]]]).decode())[6:-6]
    except TypeError:
        return "(an input that cannot be stored as JSON)"
    try:
        return orjson.loads(text)
    except ValueError:
        return text
