"""Every error that lux raises on purpose, each with its exit code."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches

_MOST_PROBLEMS_SHOWN = 40


class LuxError(Exception):
    """The root of lux's errors."""

    code = "error"
    exit_code = 2


@dataclass(frozen=True, slots=True)
class Location:
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class Problem:
    """One thing wrong with the user's input. The message says what to do about it."""

    where: Location | None
    message: str

    def __str__(self) -> str:
        return self.message if self.where is None else f"{self.where}: {self.message}"


class InputError(LuxError):
    """Bad input or usage, found before anything is spent on it."""

    code = "bad_input"

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = tuple(dict.fromkeys(Problem(None, p) if isinstance(p, str) else p for p in problems))
        lines = [str(problem) for problem in self.problems[:_MOST_PROBLEMS_SHOWN]]
        if len(self.problems) > len(lines):
            lines.append(f"… and {len(self.problems) - len(lines)} more.")
        super().__init__("\n".join(lines))


class RunBusy(LuxError):
    """A live process holds the run."""

    code = "run_busy"


class Paused(LuxError):
    """The run cannot go on until the user acts. `reason` becomes the result's `stop_reason`."""

    code = "paused"
    exit_code = 3

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Interrupted(Paused):
    code = "interrupted"
    exit_code = 130

    def __init__(self) -> None:
        super().__init__("interrupted", "Interrupted.")


class IntegrityError(LuxError):
    """Stored data fails verification."""

    code = "integrity"
    exit_code = 4


class UnitError(LuxError):
    """An accident, such as an outage or a broken grader. The unit has no score and is tried again."""

    code = "unit_errored"
    exit_code = 3


class Problems:
    """Gathers problems, so that the user hears of them all at once."""

    def __init__(self) -> None:
        self.found: list[Problem] = []

    def add(self, where: Location | None, message: str) -> None:
        self.found.append(Problem(where, message))

    @contextmanager
    def collect(self, where: Location | None = None) -> Iterator[None]:
        """Keep the problems of an `InputError`, placing at `where` those that have no place yet."""
        try:
            yield
        except InputError as error:
            self.found.extend(Problem(p.where or where, p.message) for p in error.problems)

    def raise_any(self) -> None:
        if self.found:
            raise InputError(*self.found)


def nearest(name: str, valid: Iterable[str]) -> str | None:
    by_folded = {option.casefold(): option for option in valid}
    matches = get_close_matches(name.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else lists the valid ones."""
    options = list(valid)
    if match := nearest(name, options):
        return f"Did you mean `{match}`?"
    if not options:
        return "There are none to choose from."
    more = ", …" if len(options) > 20 else ""
    return f"Choose from: {', '.join(options[:20])}{more}."
