"""Has a model read a candidate's failures and rewrite it."""

from __future__ import annotations

from collections.abc import Sequence

from lux.core.errors import InputError
from lux.search.reflective.climb import Climb
from lux.search.reflective.guards import SizeLimit
from lux.search.reflective.pace import LONGEST_DUEL, MOST_FAILURES, MOST_SCANNED, MOST_SHORTLISTED, WIDTH
from lux.search.reflective.request import FIELD_CHARS, FILES_CHARS
from lux.search.reflective.trimming import MOST_PARTS
from lux.search.workbench import Example, Found, Outlook, Work, Workbench
from lux.spec.optimizer import ReflectiveSpec
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject

_LEAST_CASES = 32
"""Finds failures, screens a round of proposals and duels one of them."""
_USUAL_CASES_A_PROPOSAL = 20
_USUAL_GROWTH = 1_000
_USUAL_OUTPUT = 600
_WORDING_BYTES = 1_500


class ReflectiveOptimizer:
    def __init__(self, spec: ReflectiveSpec) -> None:
        self._spec = spec

    async def search(self, bench: Workbench, start: Candidate) -> Found:
        return await Climb(bench, self._spec, start).run()

    def outlook(
        self, subject: Subject, train: Sequence[Example], max_candidates: int, patience: int
    ) -> Outlook:
        sizes = {path: len(subject.baseline.files[path]) for path in subject.prose(subject.baseline)}
        if not sizes:
            raise InputError("The reflective optimiser has no text file to rewrite. Check `subject.mutable`.")
        if not train:
            raise InputError("The reflective optimiser needs train cases. Add cases, or change `splits`.")
        limit = SizeLimit(self._spec, subject.baseline)
        headroom = sum(max(0, limit.of(path) - size) for path, size in sizes.items())
        growth = min(headroom, _USUAL_GROWTH)
        files = min(sum(sizes.values()), max(FILES_CHARS, *sizes.values()))
        inputs = [
            min(len(case.prompt), FIELD_CHARS) + min(len(case.expected or ""), FIELD_CHARS) for case in train
        ]
        request = _WORDING_BYTES + files + MOST_FAILURES * (sum(inputs) // len(inputs) + _USUAL_OUTPUT)
        longest = _WORDING_BYTES + files + headroom + MOST_FAILURES * (max(inputs) + 2 * FIELD_CHARS)

        most = _most_cases(len(train), max_candidates)
        first, usual = min(WIDTH, max_candidates, patience), min(max_candidates, 2 * patience)
        least = min(_LEAST_CASES, most)
        each = min(_USUAL_CASES_A_PROPOSAL, len(train))
        shortlist = min(MOST_SHORTLISTED, max_candidates)
        return Outlook(
            least=Work(least, first, min(1, shortlist), 0, request),
            expected=Work(min(most, least + each * usual), usual, shortlist, growth, request + growth),
            # Only an accepted proposal renews patience, and each of those counts as a candidate.
            most=Work(most, max_candidates * patience, shortlist, headroom, longest),
        )


def _most_cases(train: int, candidates: int) -> int:
    trimming = MOST_PARTS * min(train, MOST_FAILURES - 1)
    everything = (candidates + 1) * train
    by_step = candidates * (min(train, MOST_SCANNED) + MOST_FAILURES + 2 * LONGEST_DUEL)
    return min(everything, by_step) + candidates * trimming
