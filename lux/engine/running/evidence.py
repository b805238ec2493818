"""A run's units, without their replies: all that its scores are worked out from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping

from lux.core.errors import IntegrityError
from lux.core.hashing import digest
from lux.grading.grade import Mark
from lux.search.outcome import Outcome
from lux.search.scorecard import Scorecard
from lux.store.rows import Result, Unit, UnitPlace
from lux.store.store import Store
from lux.subjects.candidate import Candidate


class Evidence:
    def __init__(self, units: Iterable[Unit]) -> None:
        self._units: defaultdict[tuple[str, str], dict[UnitPlace, Unit]] = defaultdict(dict)
        self.count = 0
        for unit in units:
            self.add(unit)

    def add(self, unit: Unit) -> None:
        known = self._units[unit.candidate, unit.split]
        self.count += unit.place not in known
        known[unit.place] = unit

    def __iter__(self) -> Iterator[Unit]:
        return (unit for known in self._units.values() for unit in known.values())

    def of(self, candidate: Candidate, split: str) -> Mapping[UnitPlace, Unit]:
        return self._units.get((candidate.hash, split), {})

    def until(self, round: int) -> Evidence:
        """As it stood at the end of a round. Each `--extend` begins a new one."""
        return self if all(u.round <= round for u in self) else Evidence(u for u in self if u.round <= round)

    def card(self, candidate: Candidate, split: str, clusters: Container[str] | None = None) -> Scorecard:
        outcomes = [
            Outcome(u.profile, u.case, u.cluster, u.repetition, u.status, u.score, u.basis, u.metrics)
            for u in self.of(candidate, split).values()
            if clusters is None or u.cluster in clusters
        ]
        return Scorecard(candidate.id, candidate.size, outcomes)

    def fingerprint(self, split: str | None = None) -> str:
        """Goes in the journal, so that no unit behind a decision can change unseen."""
        total = 0
        for u in self:
            if split in (None, u.split):
                facts = (u.round, u.status, u.score, u.cluster, u.basis, u.metrics, u.key, u.result, u.grades)
                total += int(digest("evidence/1", u.names, facts), 16)
        return f"{total % 2**128:032x}"


def result_of(unit: Unit, store: Store) -> Result | None:
    if unit.source is None:
        return None
    result = store.result(unit.key, unit.source)
    if result is None or result.hash != unit.result:
        raise IntegrityError(f"store.sqlite: the result of {_named(unit)} is missing or was changed.")
    return result


def marks_of(unit: Unit, store: Store) -> list[Mark | None]:
    marks: list[Mark | None] = []
    for grade in unit.grades:
        stored = grade and store.grade(*grade)
        if grade and not stored:
            raise IntegrityError(f"store.sqlite: a grade of {_named(unit)} is missing or was changed.")
        marks.append(Mark.from_json(stored[1]) if stored else None)
    return marks


def _named(unit: Unit) -> str:
    return f"case `{unit.case}` (candidate {unit.candidate[:8]}, profile `{unit.profile}`)"
