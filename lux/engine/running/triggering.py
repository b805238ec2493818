"""Precision and recall, from the grades of a run's `skill-triggered` assertions."""

from __future__ import annotations

from collections.abc import Iterator

from lux.cases.case import Case
from lux.engine.running.evidence import Evidence, marks_of
from lux.engine.setup.inputs import Inputs
from lux.grading.assertions.tools import SkillTriggered
from lux.grading.triggering import Triggering
from lux.store.rows import Unit
from lux.store.store import Store
from lux.subjects.skill_name import skill_name


def triggering(inputs: Inputs, evidence: Evidence, store: Store) -> tuple[Triggering, ...]:
    """Not on the train split, where the search picks the cases that a candidate gets wrong."""
    if not any(isinstance(each, SkillTriggered) for each in inputs.assertions):
        return ()
    cases = {case.id: case for case in inputs.cases}
    skill, found = skill_name(inputs.baseline), []
    for candidate in store.candidates():
        for split in ("train",) * bool(inputs.scope) + ("validation", "test", "all"):
            units = evidence.of(candidate, split).values()
            for profile in inputs.spec.profiles:
                own = (unit for unit in units if unit.profile == profile and unit.case in cases)
                if pairs := [pair for unit in own for pair in _pairs(unit, cases[unit.case], skill, store)]:
                    found.append(Triggering.of(candidate.id, split, profile, pairs))
    return tuple(found)


def _pairs(unit: Unit, case: Case, skill: str | None, store: Store) -> Iterator[tuple[bool, bool]]:
    """A unit that was cut short is left out: whether it would have used the skill is not known."""
    for assertion, mark in zip(case.assertions, marks_of(unit, store), strict=False):
        if not isinstance(assertion, SkillTriggered) or assertion.value not in (None, skill):
            continue
        if mark and mark.passed is not None and not mark.unanswered:
            wanted = assertion.expected(case.grader_values) != assertion.negated
            yield wanted, wanted == mark.passed
