"""The base classes of assertions."""

from __future__ import annotations

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, Self

import orjson
from pydantic import BeforeValidator, model_validator

from lux.core.errors import UnitError
from lux.core.templates import as_text, placeholders
from lux.core.text import shorten, storable
from lux.grading.grade import Mark, Run
from lux.grading.tools import Judge, Tools
from lux.spec.cases import AssertionSpec

NEGATION = "not-"
Phase = Literal["grading", "judge"]
Needs = Literal["files", "tools", "tool list"] | None
Values = Mapping[str, object]

_PASSED = Mark(1.0, True)


def _scalar_as_text(value: object) -> object:
    return as_text(value) if isinstance(value, bool | int | float) else value


# A JSON case file may well hold `"value": 42`.
Template = Annotated[str, BeforeValidator(_scalar_as_text)]


class CannotGrade(UnitError):
    """The assertion has no result for this run. That is an accident, and never a score."""


@dataclass(frozen=True, slots=True)
class Marker:
    """An assertion with its code or judge loaded."""

    mark: Callable[[Run], Awaitable[Mark]]
    identity: str = ""
    """Names that code or judge."""
    judge: Judge | None = None


class Assertion(AssertionSpec):
    """The first line of a subclass's docstring describes it in the reference."""

    negate: bool = False
    """Pass where it would fail. A score becomes 1 minus the score."""

    phase: ClassVar[Phase] = "grading"
    revision: ClassVar[int] = 1
    """Raise it when the same keys would give another mark, so that stored marks are not reused."""
    unkeyed: ClassVar[frozenset[str]] = frozenset()
    """Keys that shape no mark, or that the marker's identity stands for."""
    needs: ClassVar[Needs] = None
    """What a driver must report for it, besides the reply."""
    knows_turns: ClassVar[bool] = True
    """Whether it can be about one turn."""

    @model_validator(mode="after")
    def _can_grade(self) -> Self:
        if self.negate and self.type.startswith(NEGATION):
            raise ValueError(f"`{self.type}` is already negated. Remove `negate`, or the `{NEGATION}`.")
        if self.fail_fast and self.informational:
            raise ValueError("An informational assertion cannot fail. Remove it, or `fail_fast`.")
        # With no placeholder to wait for, a bad value is a fault in the file.
        if not self.placeholders():
            try:
                self.check_values({})
            except CannotGrade as error:
                raise ValueError(str(error)) from None
        return self

    @property
    def negated(self) -> bool:
        return self.negate or self.type.startswith(NEGATION)

    @property
    def pass_fail(self) -> bool:
        """Whether its score can only be 0 or 1."""
        return False

    def templates(self) -> tuple[str, ...]:
        return ()

    def placeholders(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for text in self.templates() for name in placeholders(text)))

    def check_values(self, values: Values) -> None:
        """Raise `CannotGrade` if, filled with a case's values, it could grade no reply."""

    def inputs(self, run: Run) -> object:
        """What its mark depends on, as JSON data, besides the reply and its placeholders' values."""
        return None

    @property
    def requirement(self) -> Needs:
        return self.needs

    def expects_empty(self, values: Values) -> bool:
        """An agent that is graded on what it did need not say anything."""
        return self.requirement is not None

    def unanswered(self, reason: str) -> Mark:
        """Its mark when there is no whole reply to grade."""
        return Mark(0.0, False, reason, unanswered=True)

    def oriented(self, score: float) -> float:
        # Rounded, so that 1 - 0.9 meets a threshold of 0.1.
        return round(1 - score, 12) if self.negated else score

    @abstractmethod
    def load(self, tools: Tools) -> Marker:
        """Load what it needs, spending nothing. Raises `InputError`."""


@dataclass(frozen=True, slots=True)
class Finding:
    holds: bool
    expectation: str
    """Completes "Expected the reply to …"."""
    received: str


class Check(Assertion):
    """An assertion that holds or does not, and needs nothing but the run."""

    slow: ClassVar[bool] = False
    """Run it in a thread, because it may take seconds."""
    about: ClassVar[str] = "the reply"

    @property
    def pass_fail(self) -> bool:
        return True

    @abstractmethod
    def examine(self, run: Run) -> Finding: ...

    def load(self, tools: Tools) -> Marker:
        return Marker(self._mark)

    async def _mark(self, run: Run) -> Mark:
        found = await asyncio.to_thread(self.examine, run) if self.slow else self.examine(run)
        if found.holds != self.negated:
            return _PASSED
        to = "not to" if self.negated else "to"
        reason = f"Expected {self.about} {to} {found.expectation}; received {found.received}."
        return Mark(0.0, False, storable(reason))


def quoted(text: str, limit: int = 200) -> str:
    """Text for a reason: short, on one line, with its outer spaces in view."""
    return orjson.dumps(storable(shorten(text, limit))).decode()
