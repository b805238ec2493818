"""The cases that a candidate fixed and broke, against the baseline."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from lux.cases.case import SPLITS, Case
from lux.engine.running.evaluator import Job
from lux.engine.stored.reading import StoredRun
from lux.subjects.candidate import Candidate


@dataclass(frozen=True)
class Flip:
    before: Job
    after: Job
    """A pair of units of the case on which the two differ."""

    @property
    def case(self) -> Case:
        return self.after.case


@dataclass(frozen=True)
class Flips:
    fixed: list[Flip] = field(default_factory=list)
    broke: list[Flip] = field(default_factory=list)


def flips_of(run: StoredRun, challenger: Candidate | None) -> Flips:
    """A case is fixed if more of its units pass than did, among those that both ran without an error."""
    flips, baseline = Flips(), run.inputs.baseline
    if challenger is None or run.inputs.scope:
        return flips
    net: Counter[str] = Counter()
    examples: dict[tuple[str, bool], Flip] = {}
    for split in (*SPLITS, "all"):
        earlier = run.evidence.of(baseline, split)
        for place, unit in run.evidence.of(challenger, split).items():
            if place in earlier and {unit.status, earlier[place].status} == {"passed", "failed"}:
                net[unit.case] += 1 if unit.status == "passed" else -1
                where = (unit.profile, run.cases[unit.case], unit.repetition)
                flip = Flip(Job(baseline, *where), Job(challenger, *where))
                examples.setdefault((unit.case, unit.status == "passed"), flip)
    for case in run.cases:
        if change := net[case]:
            (flips.fixed if change > 0 else flips.broke).append(examples[case, change > 0])
    return flips


def shown(flips: list[Flip], *, test_cases: bool) -> list[Flip]:
    return [flip for flip in flips if test_cases or flip.case.split != "test"]


def by_split(flips: list[Flip]) -> str:
    counts = Counter(flip.case.split for flip in flips)
    return ", ".join(f"{counts[split]:,} {split}" for split in SPLITS if counts[split])


def reply_of(run: StoredRun, job: Job) -> str:
    return run.unit(job).output or ""
