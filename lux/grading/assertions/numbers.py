"""Assertions on a number in the reply, and on what the run used."""

from __future__ import annotations

import re
from abc import abstractmethod
from fractions import Fraction
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from lux.core.templates import render
from lux.core.text import shorten
from lux.grading.assertion import CannotGrade, Check, Finding, Template, Values, quoted
from lux.grading.grade import Run

# Takes in all of `1,5` or `1.2.3`, so that no part of one is mistaken for a number.
_NUMERAL = re.compile(r"(?:(?<![\w)])[-−+][$€£]?)?(?:\d++|(?<![\w.])\.\d++)(?:[.,/]\d++)*+(?:[eE][-+]?\d++)?")
_READABLE = re.compile(r"[-+]?(\d+/\d+|((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?|\.\d+)([eE][-+]?\d{1,3})?)")
_SIGNS = str.maketrans("−", "-", "$€£")


def _number(text: str) -> Fraction | None:
    """Exact, so that 0.3 is within 0.1 of 0.4."""
    text = text.strip().translate(_SIGNS)
    try:
        return Fraction(text.replace(",", "")) if _READABLE.fullmatch(text) else None
    except (ValueError, ZeroDivisionError):
        return None


class Number(Check):
    """A number in the reply is `value`, within a tolerance."""

    value: Template
    tolerance: Annotated[float, Field(ge=0)] = 0
    relative_tolerance: Annotated[float, Field(ge=0)] = 0
    """A share of `value`. The wider of the two tolerances applies."""
    pick: Literal["last", "first", "only"] = "last"
    """Which of the reply's numbers is its answer."""

    def templates(self) -> tuple[str, ...]:
        return (self.value,)

    def check_values(self, values: Values) -> None:
        self._target(values)

    def _target(self, values: Values) -> Fraction:
        text = render(self.value, values)
        if (target := _number(text)) is None:
            raise CannotGrade(f"The value {quoted(text)} is not a number. Write one such as `1234.5`.")
        return target

    def examine(self, run: Run) -> Finding:
        target = self._target(run.values)
        slack = max(Fraction(str(self.tolerance)), Fraction(str(self.relative_tolerance)) * abs(target))
        expectation = f"give the number {shorten(render(self.value, run.values).strip())}"
        if slack:
            expectation += f" ± {float(min(slack, Fraction(10**300))):g}"
        numerals = _NUMERAL.findall(run.output)
        if not numerals or (self.pick == "only" and len(numerals) > 1):
            return Finding(False, expectation, f"{len(numerals) or 'no'} numbers in {quoted(run.output)}")
        numeral = numerals[-1 if self.pick == "last" else 0]
        given = _number(numeral)
        holds = given is not None and abs(given - target) <= slack
        return Finding(holds, expectation, f"{shorten(numeral, 40)} in {quoted(run.output)}")


class Limit(Check):
    value: Template

    unit: ClassVar[str]
    suffixes: ClassVar[tuple[tuple[str, int], ...]] = ()

    @abstractmethod
    def used(self, run: Run) -> float | None: ...

    def templates(self) -> tuple[str, ...]:
        return (self.value,)

    def inputs(self, run: Run) -> object:
        return self.used(run)

    def check_values(self, values: Values) -> None:
        self._limit(values)

    def _limit(self, values: Values) -> float:
        text = render(self.value, values).strip()
        suffix, scale = next((pair for pair in self.suffixes if text.endswith(pair[0])), ("", 1))
        limit = _number(text.removesuffix(suffix))
        if limit is None or not 0 < limit < 2**53:
            raise CannotGrade(f"The value {quoted(text)} is not a limit. Write {self.unit}, above 0.")
        return float(limit * scale)

    def examine(self, run: Run) -> Finding:
        limit, used = self._limit(run.values), self.used(run)
        if used is None:
            raise CannotGrade(
                f"The run's {self.unit} are not known. Give the model a `price`, "
                "have the driver report its usage and cost, or remove the assertion."
            )
        return Finding(used < limit, f"take under {limit:.10g} {self.unit}", f"one that took {used:.10g}")


class LatencyUnder(Limit):
    """The reply took under `value` milliseconds."""

    unit: ClassVar[str] = "milliseconds"
    suffixes: ClassVar[tuple[tuple[str, int], ...]] = (("ms", 1), ("s", 1000), ("m", 60_000))

    def used(self, run: Run) -> float | None:
        return float(run.latency_ms)


class TokensUnder(Limit):
    """The run used under `value` tokens, input and output together."""

    unit: ClassVar[str] = "tokens"
    knows_turns: ClassVar[bool] = False

    def used(self, run: Run) -> float | None:
        return None if run.usage is None else run.usage.total


class CostUnder(Limit):
    """The run cost under `value` dollars."""

    unit: ClassVar[str] = "dollars"
    knows_turns: ClassVar[bool] = False

    def used(self, run: Run) -> float | None:
        return run.cost_usd


class RunSucceeded(Check):
    """The run ended with a whole reply."""

    def examine(self, run: Run) -> Finding:
        return Finding(run.finish == "stop", "be complete", f"one that ended with `{run.finish}`")
