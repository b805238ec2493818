"""Reads JSON from servers that may send anything."""

from __future__ import annotations

import json
from collections.abc import Mapping
from decimal import Decimal

import orjson

from lux.core.money import Usage

Fields = Mapping[str, object]


def parse(body: bytes) -> object:
    """The JSON value in `body`, or None."""
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        return parse_exactly(body)


def parse_exactly(body: bytes) -> object:
    """Slower. Keeps every digit of a number, and takes half a character, as a cut-off reply may end in."""
    try:
        return json.loads(body.decode("utf-8-sig", "replace"), parse_float=Decimal, strict=False)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def fields(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def first(value: object) -> object:
    return value[0] if isinstance(value, list) and value else None


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def content_text(content: object, kind: str = "text") -> str | None:
    """The text of a message's content, leaving out thinking and tool calls. None if it is no content."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        return None
    parts = [{"text": part} if isinstance(part, str) else fields(part) for part in content]
    return "".join(string(part.get(kind)) for part in parts if part.get("type", "text") == kind)


def count(value: object) -> int:
    """Raises `ValueError` for anything but a whole number."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        raise ValueError(value)
    if not 0 <= value < 2**48 or value != int(value):
        raise ValueError(value)
    return int(value)


def used(usage: Usage) -> Usage | None:
    """No call takes no tokens: zeros come from a server that does not count."""
    return usage if usage.total else None
