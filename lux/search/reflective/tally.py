"""What this search has seen on the train cases, and what it may still spend.

It knows only the scores that it asked for itself. So results stored by other runs make a search
cheaper, but do not change which cases it picks.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from lux.search.reflective.pace import MOST_SCANNED
from lux.search.workbench import Example, Workbench
from lux.subjects.candidate import Candidate

_MOST_CASES = 4096
_MEMORY = 0.5
"""The weight of the ancestors' record on a case, against a newer result."""
_PATIENT_SCAN = 32
"""After so many cases, the failures in hand will do."""
_KNOWN_FAILURE = -0.15
_UNKNOWN = 0.5
_EACH_SHOWING = 0.125


class Tally:
    def __init__(self, bench: Workbench, start: Candidate) -> None:
        self._bench = bench
        self._cases = bench.train[:_MOST_CASES]
        self._scores: dict[str, dict[str, float]] = {}
        self._asked: dict[str, set[str]] = {}
        self._inherited: dict[str, float] = {}
        self._showings: Counter[str] = Counter()
        self._last_duel: dict[str, int] = {}
        self._duels = 0
        self._scanned = 0
        self.parent = start
        self.spent = 0.0
        self.left = 0.0

    def of(self, candidate: Candidate) -> Mapping[str, float]:
        return self._scores.setdefault(candidate.hash, {})

    def unpaid(self, candidate: Candidate, examples: Sequence[Example]) -> list[Example]:
        asked = self._asked.setdefault(candidate.hash, set())
        return [example for example in examples if example.id not in asked]

    def pay(self, cases: float) -> None:
        self.spent += cases
        self.left -= cases

    async def score(self, candidate: Candidate, examples: Sequence[Example]) -> Mapping[str, float]:
        """All of the candidate's scores, these among them. A case that errored has none."""
        if new := self.unpaid(candidate, examples):
            self.pay(len(new))
            self._asked[candidate.hash].update(example.id for example in new)
            scores = await self._bench.score(candidate, new)
            self._scores[candidate.hash] = {**self.of(candidate), **scores}
        return self.of(candidate)

    def expectation(self, case: str) -> float | None:
        """The parent's likely score. A rewrite changes few cases, so its ancestors' results count."""
        own, inherited = self.of(self.parent).get(case), self._inherited.get(case)
        if own is None or inherited is None:
            return inherited if own is None else own
        return _MEMORY * inherited + (1 - _MEMORY) * own

    def succeed(self, child: Candidate) -> None:
        for case in self.of(self.parent):
            self._inherited[case] = self.expectation(case) or 0.0
        self.parent, self._scanned = child, 0

    def likely_score(self) -> float:
        known = [score for case in self._cases if (score := self.expectation(case.id)) is not None]
        return sum(known) / len(known) if known else 0.0

    async def failures(self, count: int, spare: float) -> list[Example]:
        """Cases that the parent fails, looked for where they are likeliest. Leaves `spare` unspent."""
        own = self.of(self.parent)
        queue = sorted((case for case in self._cases if own.get(case.id, 0) < 1), key=self._promise)
        found: list[Example] = []
        at = scanned = 0
        while at < len(queue) and len(found) < count:
            # Batches grow when failures are rare, so that a slow model is not asked one case at a time.
            batch = queue[at : at + count - len(found) + scanned // 4]
            at += len(batch)
            most = min(self.left - spare, MOST_SCANNED - self._scanned)
            if found and scanned >= _PATIENT_SCAN:
                most = 0
            new = self.unpaid(self.parent, batch)[: max(0, int(most))]
            scanned += len(new)
            self._scanned += len(new)
            own = await self.score(self.parent, new)
            found += [case for case in batch if own.get(case.id, 1) < 1]
        return found[:count]

    def searched_everywhere(self) -> bool:
        return self._scanned >= MOST_SCANNED or not self.unpaid(self.parent, self._cases)

    def _promise(self, case: Example) -> float:
        """Low first. Each showing moves a case back, so that one that cannot be fixed gives way."""
        own = self.of(self.parent).get(case.id)
        likely = self._inherited.get(case.id, _UNKNOWN) if own is None else _KNOWN_FAILURE + own
        return likely + _EACH_SHOWING * self._showings[case.id]

    def show(self, failures: Sequence[Example]) -> None:
        self._showings.update(case.id for case in failures)

    def shown(self) -> list[Example]:
        return [case for case in self._cases if case.id in self._showings]

    def duel_order(self, failures: Sequence[Example], paired: bool) -> list[Example]:
        """Other cases, longest unused first. Unless `paired`, those with a record lead: they cost half."""
        screened = {case.id for case in failures}

        def rank(case: Example) -> tuple[bool, int]:
            return not paired and self.expectation(case.id) is None, self._last_duel.get(case.id, 0)

        return sorted((case for case in self._cases if case.id not in screened), key=rank)

    def duelled(self, cases: Sequence[Example]) -> None:
        self._duels += 1
        self._last_duel.update((case.id, self._duels) for case in cases)
