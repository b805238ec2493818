"""Read a campaign's cases, check them, and divide them into splits."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from lux.cases.assertions import AssertionReader
from lux.cases.case import Case
from lux.cases.columns import column_key, folded
from lux.cases.drafts import Draft, Drafter
from lux.cases.findings import Findings
from lux.cases.request import CaseRequest
from lux.cases.sources import read_rows
from lux.cases.splits import Splitter
from lux.core.errors import Problems
from lux.core.templates import placeholders

__all__ = ["CaseRequest", "CaseSet", "load_cases"]


@dataclass(frozen=True, slots=True)
class CaseSet:
    cases: tuple[Case, ...]
    """In file order."""
    notices: tuple[str, ...]
    """What the user should know, but need not fix."""


def load_cases(request: CaseRequest, problems: Problems) -> CaseSet:
    """Whatever is wrong goes to `problems`. The cases are fit to run only if nothing does."""
    findings = Findings()
    assertions = AssertionReader(request, findings)
    rows = read_rows(request, _columns_named(request, assertions), findings)
    drafter = Drafter(rows, request, assertions, findings)
    drafts = _distinct(map(drafter.draft, rows), findings)
    _note_doubtful_answers(drafts, findings)
    cases = Splitter(drafts, request, findings).place()
    return CaseSet(cases, findings.report(problems))


def _columns_named(request: CaseRequest, assertions: AssertionReader) -> set[str]:
    graded = assertions.defaults.placeholders if assertions.defaults else ()
    names = (*placeholders(request.defaults.prompt or ""), *request.subject_placeholders, *graded)
    return {column_key(name) for name in names}


def _distinct(drafts: Iterable[Draft], findings: Findings) -> list[Draft]:
    by_id: dict[str, Draft] = {}
    for draft in drafts:
        first = by_id.setdefault(draft.id, draft)
        if first.content and draft.content and first.content != draft.content:
            draft.id = draft.content  # Two digests that begin alike.
            first = by_id.setdefault(draft.id, draft)
        if first is draft:
            continue
        if draft.content and first.content:
            findings.note(draft.where, f"Counted once: identical to {first.where}.", kind="identical")
        else:
            message = f"The id `{draft.id}` is also used at {first.where}. Give each case its own."
            findings.refuse(draft.where, message, kind="repeated id")
    return list(by_id.values())


def _note_doubtful_answers(drafts: Iterable[Draft], findings: Findings) -> None:
    by_input: dict[str, Draft] = {}
    for draft in drafts:
        if draft.expected and draft.expected != draft.expected.strip(" \t\xa0"):
            findings.note(draft.where, "`expected` starts or ends with a space, which is kept.")
        first = by_input.setdefault(draft.input_key, draft)
        if first is not draft and folded(first.expected or "") != folded(draft.expected or ""):
            message = f"The same input as {first.where}, but another `expected`."
            findings.note(draft.where, message, kind="disagreement")
