"""Pydantic's findings, in plain words."""

from __future__ import annotations

import re
from decimal import Decimal

from pydantic_core import ErrorDetails

from lux.core.errors import suggest
from lux.core.text import shorten, storable
from lux.core.yaml_source import is_null

# By the first word of pydantic's name for the fault.
_EXPECTED = {
    "bool": "`true` or `false`",
    "decimal": "a number",
    "dict": "keys and values",
    "finite": "a finite number",
    "float": "a number",
    "frozen": "a list",
    "int": "a whole number",
    "list": "a list",
    "mapping": "keys and values",
    "model": "keys and values",
    "set": "a list",
    "string": "text",
    "tuple": "a list",
}
_BOUNDS = {
    "greater_than": ("gt", "more than {}"),
    "greater_than_equal": ("ge", "{} or more"),
    "less_than": ("lt", "less than {}"),
    "less_than_equal": ("le", "{} or less"),
}


def in_plain_words(error: ErrorDetails) -> str:
    kind, context, value = error["type"], error.get("ctx", {}), error["input"]
    if kind in _BOUNDS:
        name, phrase = _BOUNDS[kind]
        bound = format(Decimal(str(context[name])).normalize(), ",f")
        return f"Expected {phrase.format(bound)}, not {_described(value)}."
    match kind:
        case "lux":
            return str(context["message"])
        case "value_error" | "assertion_error":
            return str(context["error"])
        case "missing":
            return f"The key `{error['loc'][-1]}` is missing. Add it."
        case "literal_error" | "enum":
            options = [option.strip("'") for option in re.split(", | or ", context["expected"])]
            return f"Cannot be {_described(value)}. {suggest(str(value), options)}"
        case "too_short" | "string_too_short" if context["min_length"] == 1:
            return "This is empty. Fill it in."
        case "too_short":
            return f"Give at least {context['min_length']} items."
        case "too_long":
            return f"Give at most {context['max_length']} items."
        case "string_unicode":
            return "This text is not valid Unicode."
        case "invalid-json-value" | "recursion_loop":
            return "Expected text, a number, `true`, `false`, or a list or mapping of those."
    if expected := _EXPECTED.get(kind.partition("_")[0]):
        return f"Expected {expected}, not {_described(value)}.{_advice(expected, value)}"
    return f"{error['msg'].replace('Input should', 'This should').rstrip('.')}."


def _described(value: object) -> str:
    if is_null(value) or (isinstance(value, str) and not value):
        return "an empty value"
    if isinstance(value, dict):
        return "keys and values"
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, str | int | float | Decimal):
        return f"`{shorten(' '.join(storable(str(value)).split()), 40)}`"
    return f"a Python {type(value).__name__}"


def _advice(expected: str, value: object) -> str:
    if expected == "text" and isinstance(value, dict | list | int | float):
        return " Put quotes around it."
    if "number" in expected and isinstance(value, str) and re.search(r"\d", value):
        return " Write a share as a fraction, such as 0.3." if "%" in value else " Write plain digits."
    return ""
