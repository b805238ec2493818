"""Targeted edits: SEARCH/REPLACE pairs and unified diffs. Both are placed by their text alone."""

from __future__ import annotations

import re
from dataclasses import dataclass

from lux.search.reflective.rejection import Rejected

_START = re.compile(r"^<{5,9} ?SEARCH[ \t]*$", re.MULTILINE)
_PAIR = re.compile(
    r"^<{5,9} ?SEARCH[ \t]*\n(.*?)^={5,9}[ \t]*\n(.*?)^>{5,9} ?REPLACE[ \t]*$", re.MULTILINE | re.DOTALL
)
_DIFF_HEADER = re.compile(r"^--- .*\n\+\+\+ (?:b/)?([^\t\n]*).*$", re.MULTILINE)
_DIFF_NOISE = ("\\ No newline", "diff --git ", "index ", "new file mode ")


@dataclass(frozen=True, slots=True)
class Patch:
    path: str | None
    """Set if the edit names its own file."""
    old: str
    new: str


def read_patches(info: str, body: str, holds_diffs: bool) -> list[Patch]:
    """The edits in a block, or none if it is a whole file. `holds_diffs`: the subject itself quotes diffs."""
    if starts := _START.findall(body):
        pairs = _PAIR.findall(body)
        if len(pairs) != len(starts):
            raise Rejected("bad edit", "each edit needs its SEARCH, ======= and REPLACE lines.")
        return [Patch(None, old, new) for old, new in pairs]
    looks_like_diff = body.startswith(("@@", "diff --git ")) or _DIFF_HEADER.match(body)
    if info.lower() in ("diff", "patch") or (looks_like_diff and not holds_diffs):
        head, *rest = _DIFF_HEADER.split(body)
        sections = [(None, head), *zip(rest[::2], rest[1::2], strict=True)]
        patches = [patch for path, text in sections for patch in _hunks(path, text)]
        if not patches:
            raise Rejected("bad edit", "the diff adds and removes nothing.")
        return patches
    return []


def _hunks(path: str | None, diff: str) -> list[Patch]:
    patches = []
    for hunk in re.split(r"^@@.*$", diff, flags=re.MULTILINE):
        lines = [line for line in hunk.strip("\n").split("\n") if not line.startswith(_DIFF_NOISE)]
        marked = [(line[0], line[1:]) if line.startswith(("+", "-", " ")) else (" ", line) for line in lines]
        old = "".join(f"{text}\n" for mark, text in marked if mark != "+")
        new = "".join(f"{text}\n" for mark, text in marked if mark != "-")
        if old != new:
            patches.append(Patch(path, old, new))
    return patches


def apply(patch: Patch, path: str, text: str) -> str:
    """Whole lines are tried first, then part of a line, then lines spaced differently."""
    text = text if not text or text.endswith("\n") else f"{text}\n"
    if not patch.old.strip():
        return text + patch.new
    loosely = r"\s+".join(map(re.escape, patch.old.split()))
    readings = (
        (f"(?m)^{re.escape(patch.old)}", patch.new),
        (re.escape(patch.old.removesuffix("\n")), patch.new.removesuffix("\n")),
        (loosely, patch.new.strip()),
    )
    for pattern, new in readings:
        matches = list(re.finditer(pattern, text))
        if len(matches) == 1:
            return text[: matches[0].start()] + new + text[matches[0].end() :]
        if matches:
            raise Rejected("bad edit", f"the text to replace stands {len(matches)} times in `{path}`.")
    raise Rejected("bad edit", f"the text to replace is not in `{path}`. Quote it exactly.")
