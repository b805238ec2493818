"""Checks that hold when something is found the right number of times."""

from __future__ import annotations

import math
from typing import Self

from pydantic import model_validator

from lux.core.templates import render
from lux.grading.assertion import CannotGrade, Check, Finding, Template, Values, quoted


class Counted(Check):
    """With none of its three keys, once or more."""

    count: Template | None = None
    """Exactly so many."""
    min: Template | None = None
    max: Template | None = None

    @property
    def _exactly(self) -> str | None:
        return self.count

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self._exactly is not None and (self.min is not None or self.max is not None):
            raise ValueError("Give an exact count, or `min` and `max`, not both.")
        return self

    def templates(self) -> tuple[str, ...]:
        return tuple(each for each in (self._exactly, self.min, self.max) if each is not None)

    def check_values(self, values: Values) -> None:
        self._range(values)

    def _range(self, values: Values) -> tuple[int, float]:
        exactly, least, most = (_whole(each, values) for each in (self._exactly, self.min, self.max))
        if exactly is not None:
            return exactly, exactly
        if most is None and least == 0:
            raise CannotGrade("`min: 0` always holds. Add `max`, or raise `min`.")
        if most is not None and (least or 0) > most:
            raise CannotGrade(f"`min` is {least} and `max` is {most}, so it can never hold. Swap them.")
        return (least or 1, math.inf) if most is None else (least or 0, most)

    def counted(self, found: int, values: Values, expectation: str, received: str) -> Finding:
        """`expectation` holds `{n}` where the range goes."""
        least, most = self._range(values)
        wanted = f"{least} to {most}" if least else f"at most {most}"
        if least == most or most == math.inf:
            wanted = f"{'exactly' if least == most else 'at least'} {least}"
        before, _, after = expectation.rpartition("{n}")
        return Finding(least <= found <= most, before + wanted + after, received)


class CountedAsValue(Counted):
    value: Template | None = None
    """The same as `count`."""

    @property
    def _exactly(self) -> str | None:
        return self.value if self.count is None else self.count

    @model_validator(mode="after")
    def _counts_once(self) -> Self:
        if self.value is not None and self.count is not None:
            raise ValueError("`value` and `count` are one key here. Keep one.")
        return self


def _whole(template: str | None, values: Values) -> int | None:
    if template is None:
        return None
    text = render(template, values).strip()
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise CannotGrade(f"{quoted(text)} is not a count. Write a whole number, 0 or more.")
    return int(text)
