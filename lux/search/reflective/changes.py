"""Take a proposal apart into changes that can each be left out."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from lux.subjects.candidate import Candidate

_BULLET = re.compile(r"[-*+•] ")
_SENTENCE_END = re.compile(r"[.!?。！？][\"'`*)\]”]*\s*$")


@dataclass(frozen=True, slots=True)
class Change:
    """The parent's lines from `start` up to `end` become `lines`."""

    path: str
    start: int
    end: int
    lines: tuple[str, ...]


def changes(parent: Candidate, child: Candidate) -> list[Change]:
    """In the order of the text. Empty if a file was added or removed: other changes will refer to that."""
    if parent.files.keys() != child.files.keys():
        return []
    changed = (path for path, text in parent.files.items() if child.files[path] != text)
    return [change for path in changed for change in _changes(path, parent.files[path], child.files[path])]


def applied(parent: Candidate, chosen: Sequence[Change]) -> dict[str, str]:
    """The new text of each file that `chosen`, in the order of the text, touches."""
    files = {change.path: parent.files[change.path].split("\n") for change in chosen}
    for change in reversed(chosen):
        files[change.path][change.start : change.end] = change.lines
    return {path: "\n".join(lines) for path, lines in files.items()}


def _changes(path: str, old_text: str, new_text: str) -> Iterator[Change]:
    old, new = old_text.split("\n"), new_text.split("\n")
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "equal":
            continue
        removed, added = old[start:end], new[new_start:new_end]
        if not all(map(_stands_alone, (*removed, *added))):
            yield Change(path, start, end, tuple(added))
            continue
        for at in range(max(len(removed), len(added))):
            yield Change(path, min(start + at, end), min(start + at + 1, end), tuple(added[at : at + 1]))


def _stands_alone(line: str) -> bool:
    """A bullet or a sentence. Headings, code, numbered steps and wrapped text stay with their neighbours."""
    if not line or line[0].isspace() or line[0].isdigit() or line[0].islower() or line.endswith(":"):
        return False
    return bool(_BULLET.match(line) or _SENTENCE_END.search(line))
