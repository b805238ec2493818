"""A case as its file holds it, in one shape whatever the format."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

from lux.cases.columns import RESERVED, spellings
from lux.core.errors import InputError, Location
from lux.core.templates import as_text
from lux.core.text import shorten, storable
from lux.core.yaml_source import MAX_DEPTH, Unquoted, is_null, resolved

_STORABLE_INTEGERS = range(-(2**63), 2**64)


@dataclass(slots=True)
class Row:
    where: Location
    names: Mapping[str, str]
    """Each column's name as it was written, by its key."""
    values: dict[str, object]
    """Plain data by column key, without the reserved columns that were left empty.

    `assertions`, `turns` and `persona` stay as they were parsed, so that their faults keep their lines.
    """


class WrittenFloat(float):
    """A JSON number that remembers its digits, so that an expected `1.10` is not `1.1`."""

    __slots__ = ("digits",)

    def __init__(self, digits: str) -> None:
        self.digits = digits


def row_from_mapping(case: object, where: Location) -> Row:
    if not isinstance(case, Mapping):
        raise InputError("A case is a mapping of names to values, such as `text` and `expected`.")
    names = spellings(tuple(storable(str(name)) for name in case))
    values: dict[str, object] = {}
    for key, value in zip(names, case.values(), strict=True):
        if key not in RESERVED:
            values[key] = _field(value)
        elif key in ("assertions", "turns", "persona"):
            if value and not is_null(value):
                values[key] = value
        elif not is_null(value):
            values[key] = value.digits if isinstance(value, WrittenFloat) else _field(value)
    return Row(where, names, values)


def _field(value: object) -> object:
    return str(value) if isinstance(value, Unquoted) else plain(value)


def plain(value: object, depth: int = 0) -> object:
    """Built-in types that JSON can hold, and that read as the value was typed."""
    if depth > MAX_DEPTH:
        raise InputError(f"A value is nested more than {MAX_DEPTH} levels deep. Flatten it.")
    if isinstance(value, Unquoted):
        typed = resolved(value)
        return typed if as_text(typed) == value else str(value)
    if isinstance(value, str):
        return storable(str.__str__(value))
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if int(value) in _STORABLE_INTEGERS else _digits(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if isinstance(value, WrittenFloat):
        return value.digits
    if isinstance(value, Mapping):
        return {storable(str(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    raise InputError(f"`{shorten(repr(value), 60)}` is not JSON data. Write it as text.")


def _digits(number: int) -> str:
    try:
        return str(number)
    except ValueError:
        raise InputError("A number has too many digits. Write it as text.") from None
