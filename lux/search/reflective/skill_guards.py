"""What a proposer is told about a skill, and the checks on what it writes."""

from __future__ import annotations

from collections.abc import Mapping

from lux.core.errors import InputError
from lux.search.reflective.front_matter import with_description_quoted
from lux.search.reflective.rejection import Rejected
from lux.spec.skill import SKILL_FILE
from lux.subjects.candidate import Candidate
from lux.subjects.skill import MOST_DESCRIPTION, confined, is_skill, new_faults
from lux.subjects.subject import Subject

_DESCRIPTION = f"The `description` may have up to {MOST_DESCRIPTION} characters, and no `<` or `>`."
_RULES = {
    "all": (_DESCRIPTION,),
    "body": (f"Change nothing in the header of {SKILL_FILE}: only what follows it is used.",),
    "description": (
        "The agent decides whether to use the skill from its `description` alone. Rewrite only that, to say "
        "for which kinds of request it is, and for which it is not.",
        _DESCRIPTION,
        "The rest of the file stays as it is, so your text may end after the header's second `---`.",
    ),
}


def rules(subject: Subject) -> tuple[str, ...]:
    return _RULES[subject.tune] if is_skill(subject) else ()


def within_tuned_part(
    edits: Mapping[str, str | None], parent: Candidate, subject: Subject
) -> Mapping[str, str | None]:
    """A stray change to the rest of the file is dropped, which saves the proposal."""
    if subject.tune == "all" or not (new := edits.get(SKILL_FILE)):
        return edits
    old = parent.files[SKILL_FILE]
    try:
        return {**edits, SKILL_FILE: confined(with_description_quoted(new, old), old, subject.tune)}
    except InputError as error:
        raise Rejected("broken front matter", str(error)) from None


def check(child: Candidate, subject: Subject) -> None:
    if found := new_faults(child, subject):
        raise Rejected("breaks a skill rule", " ".join(map(str, found)))
