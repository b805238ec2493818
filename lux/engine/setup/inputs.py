"""Everything that a run is made from, read and checked but with no code of the user's loaded."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

from lux.cases.case import Case, Split
from lux.core.errors import Location
from lux.core.hashing import digest
from lux.search.metrics import Rules
from lux.spec.campaign import Campaign
from lux.spec.cases import AssertionSpec
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject

Locate = Callable[[tuple[str | int, ...]], Location]


@dataclass(frozen=True)
class Scope:
    """What `lux eval` scores. Its cases and profiles are those left in the inputs."""

    candidate: str
    repetitions: int
    skip_judge: bool = False
    stop_on_pass: bool = False


@dataclass(frozen=True)
class Inputs:
    spec: Campaign
    folder: Path
    path: Path | None
    subject: Subject
    variants: tuple[Candidate, ...]
    system_files: Mapping[str, str]
    cases: tuple[Case, ...]
    """In file order."""
    locate: Locate
    scope: Scope | None = None

    @property
    def baseline(self) -> Candidate:
        return self.subject.baseline

    @property
    def written(self) -> tuple[Candidate, ...]:
        """The candidates that the user wrote."""
        return self.baseline, *self.variants

    @property
    def ranking_split(self) -> Split:
        return "all" if "all" in self._clusters else "validation"

    @cached_property
    def rules(self) -> Rules:
        return rules_of(self.spec)

    @cached_property
    def assertions(self) -> tuple[AssertionSpec, ...]:
        """Each object once: most cases share the defaults."""
        return tuple({id(each): each for case in self.cases for each in case.assertions}.values())

    @cached_property
    def _clusters(self) -> dict[Split, list[list[Case]]]:
        order = sorted(
            self.cases, key=lambda case: (digest("order/1", self.spec.seed, case.cluster), case.id)
        )
        by_split: dict[Split, list[list[Case]]] = {}
        for (split, _), members in groupby(order, key=lambda case: (case.split, case.cluster)):
            by_split.setdefault(split, []).append(list(members))
        return by_split

    def clusters(self, split: Split) -> Sequence[Sequence[Case]]:
        """In a seeded order that does not depend on the order of the rows."""
        return self._clusters.get(split, [])

    def split(self, split: Split) -> list[Case]:
        return [case for cluster in self.clusters(split) for case in cluster]

    def repetitions(self, split: Split) -> int:
        if self.scope:
            return self.scope.repetitions
        return self.spec.repetitions.promotion if split == "test" else self.spec.repetitions.search


def rules_of(spec: Campaign) -> Rules:
    grader = any(profile.driver == "judge" for profile in spec.profiles.values())
    return Rules(
        spec.objectives, spec.promotion, spec.metrics, spec.max_error_rate, spec.racing, spec.seed, grader
    )
