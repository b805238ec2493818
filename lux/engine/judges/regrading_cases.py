"""Pair an old run's cases with the campaign's present ones, which say how each is graded now."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from lux.cases.case import Case
from lux.cases.columns import Fields


def graded_anew(old: Iterable[Case], present: Sequence[Case]) -> dict[str, Case]:
    """By old id, each with its old prompt and its present grading. Leaves out those that have no match."""
    by_id = {case.id: case for case in present}
    by_input: defaultdict[str, list[Case]] = defaultdict(list)
    by_prompt: defaultdict[str, list[Case]] = defaultdict(list)
    for case in present:
        by_input[case.input_key].append(case)
        by_prompt[case.prompt].append(case)
    paired = {}
    for case in old:
        # A case without an id is named by its content, so correcting its answer renames it.
        alike = by_input.get(case.input_key) or [
            other for other in by_prompt.get(case.prompt, ()) if _only_gained_or_lost_fields(case, other)
        ]
        if match := _the_one(case, alike, by_id.get(case.id)):
            paired[case.id] = replace(
                case,
                fields=Fields({**case.fields, **match.fields}),
                expected=match.expected,
                hidden=match.hidden,
                assertions=match.assertions,
            )
    return paired


def _only_gained_or_lost_fields(case: Case, other: Case) -> bool:
    if (case.turns, case.fixtures) != (other.turns, other.fixtures):
        return False
    shared = case.fields.keys() & other.fields.keys()
    return bool(case.prompt or shared) and all(case.fields[name] == other.fields[name] for name in shared)


def _the_one(case: Case, alike: Sequence[Case], namesake: Case | None) -> Case | None:
    if any(other is namesake for other in alike):
        return namesake
    if len(alike) > 1:
        alike = [other for other in alike if other.expected == case.expected]
    return alike[0] if len(alike) == 1 else None
