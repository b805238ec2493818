"""Checks that cost nothing, made before a candidate is run."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from lux.core.templates import placeholders
from lux.search.reflective import front_matter, skill_guards
from lux.search.reflective.copying import CopyFinder
from lux.search.reflective.rejection import Rejected
from lux.search.workbench import Example
from lux.spec.optimizer import ReflectiveSpec
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject

_GROWTH = 4
_LONGEST_NAME = 255
_FORMAT_FIELD = re.compile(r"(?<!\{)\{(\w+)\}(?!\})")
_ELISION = re.compile(
    r"^[ \t#/*-]*(?:[\[(<…]|\.\.\.)[^\n]{0,40}"
    r"\b(?:rest|remainder|existing|previous|original|same|other)\b[^\n]{0,60}"
    r"\b(?:unchanged|as before|as above|the same|omitted|(?:content|prompt|instructions) here)\W*$",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class SizeLimit:
    spec: ReflectiveSpec
    baseline: Candidate

    def of(self, path: str) -> int:
        if "max_chars" in self.spec.model_fields_set:
            return self.spec.max_chars
        return max(self.spec.max_chars, _GROWTH * len(self.baseline.files.get(path, "")))


class Guards:
    def __init__(self, subject: Subject, train: Sequence[Example], limit: SizeLimit) -> None:
        self._subject = subject
        self._limit = limit
        self._copies = CopyFinder(train)
        self._fields = {name for example in train for name in example.fields}

    def child(
        self,
        parent: Candidate,
        edits: Mapping[str, str | None],
        seen: Collection[str],
        shown: Iterable[Example],
    ) -> Candidate:
        """Raises `Rejected`. `seen` are the paths, and `shown` the cases, that the proposer was given."""
        changes = {
            path: text and front_matter.with_description_quoted(text, parent.files.get(path, ""))
            for path, text in skill_guards.within_tuned_part(edits, parent, self._subject).items()
            if _differs(text, parent.files.get(path))
        }
        if not changes:
            raise Rejected("unchanged", "the proposal is the current text.")
        child = parent.edited(changes)
        for path, text in changes.items():
            self._check_path(path, parent, child, seen)
            if text is None:
                self._check_removal(path, child)
            else:
                self._check_text(path, text, parent.files.get(path, ""))
        skill_guards.check(child, self._subject)
        self._check_placeholders(parent, child, changes)
        exempt = "\n".join(self._subject.baseline.files.get(path, "") for path in self._subject.prose(parent))
        exempt += "\n" + "\n".join(parent.files[path] for path in self._subject.prose(parent))
        if case := self._copies.copied_case("\n".join(filter(None, changes.values())), exempt, shown):
            advice = "the proposal quotes a train case. State the general lesson in your own words."
            raise Rejected("copied train text", advice, f"The case is `{case}`.")
        return child

    def _check_path(self, path: str, parent: Candidate, child: Candidate, seen: Collection[str]) -> None:
        if not self._subject.may_write(path) or path in self._subject.demos_files:
            raise Rejected("path not mutable", f"{path[:200]!r} is not a file that may be written.")
        if path in parent.files:
            if path not in seen:
                raise Rejected(
                    "file not shown", f"`{path}` was not in the request, so it must stay as it is."
                )
            return
        if any(len(part.encode()) > _LONGEST_NAME for part in path.split("/")):
            raise Rejected("bad path", "a file name is too long.")
        # macOS does not tell `Skill.md` from `SKILL.md`, and nowhere is a file also a folder.
        new = f"{path.casefold()}/"
        for other in (*child.files, *child.binaries):
            taken = f"{other.casefold()}/"
            if other != path and (new.startswith(taken) or taken.startswith(new)):
                raise Rejected("bad path", f"`{path}` collides with `{other}`.")

    def _check_removal(self, path: str, child: Candidate) -> None:
        if path in main_files(self._subject) or not self._subject.prose(child):
            raise Rejected("empty", f"`{path}` may be changed, but not deleted.")

    def _check_text(self, path: str, text: str, old: str) -> None:
        if not text.strip():
            raise Rejected("empty", f"`{path}` would hold no text.")
        if "\0" in text:
            raise Rejected("not text", f"`{path}` would hold a NUL character.")
        if len(text) > (limit := self._limit.of(path)):
            sizes = f"`{path}` would have {len(text):,} characters, and max_chars is {limit:,}."
            raise Rejected("too long", sizes)
        if any(match[0] not in old for match in _ELISION.finditer(text)):
            raise Rejected("abridged", f"a remark stands in for part of `{path}`. Write all of it out.")
        front_matter.check(path, text, old)

    def _check_placeholders(self, parent: Candidate, child: Candidate, changed: Collection[str]) -> None:
        """Each template keeps its own. Among other files, a placeholder may move."""
        templates = [path for path in changed if path in self._subject.templates]
        others = [path for path in {*parent.files, *child.files} if path not in self._subject.templates]
        for paths in (*([path] for path in templates), others):
            before, after = self._slots(parent, paths), self._slots(child, paths)
            if lost := sorted(before - after):
                raise Rejected("placeholder lost", f"{', '.join(lost)} must stay in the text.")
            if added := sorted(slot for slot in after - before if slot.startswith("{{")):
                raise Rejected("placeholder added", f"{', '.join(added)} is not in the current text.")

    def _slots(self, candidate: Candidate, paths: Iterable[str]) -> set[str]:
        """`{name}` counts where a case has that field: the user's own program may fill it."""
        slots: set[str] = set()
        for path in paths:
            text = candidate.files.get(path, "")
            slots.update(f"{{{{ {name} }}}}" for name in placeholders(text))
            slots.update(f"{{{name}}}" for name in _FORMAT_FIELD.findall(text) if name in self._fields)
        return slots


def main_files(subject: Subject) -> set[str]:
    """The files that a profile or an agent starts from."""
    skills = (path for path in subject.baseline.files if path.rpartition("/")[2] == "SKILL.md")
    return {*subject.templates, *skills, *filter(None, [subject.single_file])}


def _differs(new: str | None, old: str | None) -> bool:
    if new is None or old is None:
        return new != old
    return [line.rstrip() for line in new.strip().split("\n")] != [
        line.rstrip() for line in old.strip().split("\n")
    ]
