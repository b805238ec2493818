"""Problems and notices about cases, in which one mistake is not told once a row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from lux.core.errors import InputError, Location, Problem, Problems

_EXAMPLES_OF_A_KIND = 5


class _Tally:
    """Keeps the first few distinct messages of each kind, and counts the rest."""

    def __init__(self) -> None:
        self._examples: dict[str, list[Problem]] = {}
        self._counts: Counter[str] = Counter()

    def add(self, where: Location | None, message: str, kind: str | None) -> None:
        most = _EXAMPLES_OF_A_KIND if kind else 1
        kind = kind or message
        examples = self._examples.setdefault(kind, [])
        problem = Problem(where, message)
        if problem not in examples:
            self._counts[kind] += 1
            if len(examples) < most:
                examples.append(problem)

    def __iter__(self) -> Iterator[Problem]:
        for kind, (*first, last) in self._examples.items():
            yield from first
            more = self._counts[kind] - len(first) - 1
            yield Problem(last.where, f"{last.message} ({more:,} more like this.)") if more else last


class Findings:
    """A repeated message is shown once. Messages that share a `kind` are shown a few times."""

    def __init__(self) -> None:
        self._problems = _Tally()
        self._notices = _Tally()
        self.refusals = 0

    def refuse(self, where: Location | None, message: str, kind: str | None = None) -> None:
        self.refusals += 1
        self._problems.add(where, message, kind)

    def note(self, where: Location | None, message: str, kind: str | None = None) -> None:
        self._notices.add(where, message, kind)

    @contextmanager
    def collect(self, where: Location, kind: str | None = None) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            for problem in error.problems:
                self.refuse(problem.where or where, problem.message, kind)

    def report(self, problems: Problems) -> tuple[str, ...]:
        """Hand over the problems, and return the notices."""
        for problem in self._problems:
            problems.add(problem.where, problem.message)
        return tuple(str(notice) for notice in self._notices)
