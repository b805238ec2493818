"""Turn the proposer's reply into changed files."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from lux.core.replies import Reply
from lux.core.text import shorten, storable
from lux.search.reflective import patches
from lux.search.reflective.fences import Block, split, without_reasoning
from lux.search.reflective.rejection import Rejected

_NOTE_CHARS = 600
_PATH = r"[\w./\\-]*\w\.[A-Za-z]\w{0,7}"
_DECLARED = re.compile(
    r"[#*_\s>\d.-]*(?:new |updated )?(?:file|path)(?:name)?[*_]*:[*\s]*(.+)", re.IGNORECASE
)
_ALONE = re.compile(rf"(?:\d+\. )?[#*`\s>-]*({_PATH})[*`:\s]*(?:\(.*\)[*:\s]*)?")
_QUOTED = re.compile(rf"`({_PATH})`")
_IN_INFO = re.compile(rf"""(?:path|file|filename|title)=["']([^"']+)|(?:^|[\s:=])({_PATH})$""")
_DELETE = re.compile(r"^DELETE: *`?([^`\n]+?)`? *$", re.MULTILINE)
_PROSE_TAGS = ("", "text", "txt", "plaintext", "markdown", "md", "prompt")
_UNFINISHED = {
    "length": ("cut off", "the reply reached its output limit. Write less, or use targeted edits."),
    "refusal": ("refused", "the proposer declined to answer."),
    "too_long": ("request too long", "the request did not fit the proposer's context."),
}


@dataclass(frozen=True, slots=True)
class Draft:
    edits: Mapping[str, str | None]
    """The new text by path; None removes the file."""
    note: str


def read_reply(reply: Reply, shown: Mapping[str, str], one_file: bool, bare: bool = False) -> Draft:
    """`shown` holds the files that the proposer saw. With `bare`, a reply with no fence is the file."""
    if reply.finish != "stop":
        raise Rejected(*_UNFINISHED[reply.finish])
    text = without_reasoning(storable(reply.text).replace("\r\n", "\n").replace("\r", "\n"))
    if not text.strip():
        raise Rejected("empty", "the reply holds no text.")
    only = next(iter(shown)) if len(shown) == 1 else None
    if only and _is_unfenced_file(text, shown[only], bare):
        return Draft({only: _ending_like(text.strip("\n"), shown[only])}, "")
    blocks, tail = split(text)
    prose = "\n".join([*(block.lead for block in blocks), tail])
    edits = _edits(blocks, shown, one_file)
    if not one_file:
        edits |= {path: None for path in _DELETE.findall(prose) if path not in edits}
    if not edits and blocks:
        raise Rejected("no file", "no block says which file it is. Put a `FILE: path` line before each.")
    if not edits:
        raise Rejected("no file", "the reply holds no fenced block with the new text.")
    note = " ".join(word for line in prose.split("\n") if not _DECLARED.match(line) for word in line.split())
    return Draft(edits, shorten(note, _NOTE_CHARS))


def _is_unfenced_file(text: str, old: str, bare: bool) -> bool:
    """A reply that starts as the file does is the file, and any fence in it is the file's own."""
    if bare and not re.search(r"```|~~~|^<<<<<|^<file ", text, re.MULTILINE):
        return True
    opening = _opening(old)
    if not opening or opening.startswith(("```", "~~~")) or not _opening(text).startswith(opening):
        return False
    if "```" in text and _opening(text) != opening:
        return False  # Prose that happens to begin with the same words.
    return text.count(opening) <= old.count(opening)


def _opening(text: str) -> str:
    """The first line that holds a word."""
    return next((line.strip() for line in text.split("\n") if re.search(r"\w|```|~~~", line)), "")


def _edits(blocks: list[Block], shown: Mapping[str, str], one_file: bool) -> dict[str, str | None]:
    only = next(iter(shown)) if len(shown) == 1 else None
    holds_diffs = any("\n@@" in text for text in shown.values())
    written: dict[str, str] = {}
    unnamed: list[Block] = []
    previous = only
    for block in blocks:
        path = _path_of(block, shown, one_file)
        found = patches.read_patches(block.info, block.body, holds_diffs)
        for patch in found:
            named = only if one_file and patch.path else patch.path and _resolved(patch.path, shown)
            previous = target = named or path or _file_holding(patch.old, shown) or previous
            if target is None:
                raise Rejected("bad edit", "an edit does not say which file it is for.")
            written[target] = patches.apply(patch, target, written.get(target, shown.get(target, "")))
        if found:
            continue
        if path is None:
            unnamed.append(block)
        elif path not in written or block.body.strip() != shown.get(path, "").strip():
            written[path] = block.body
    if all(text.strip() == shown.get(path, "").strip() for path, text in written.items()):
        written |= _place(unnamed, shown)
    return {path: _ending_like(text, shown.get(path, "\n")) for path, text in written.items()}


def _path_of(block: Block, shown: Mapping[str, str], one_file: bool) -> str | None:
    lead = block.lead.rstrip().rpartition("\n")[2]
    if declared := _DECLARED.fullmatch(lead):
        return _resolved(re.sub(r"\s+\(.*\)\W*$", "", declared[1]).strip("`*\"': "), shown)
    if match := _IN_INFO.search(block.info) or _ALONE.fullmatch(lead):
        path = _resolved(match[match.lastindex or 1], shown)
        # Beside a one-file subject, a title such as `improved_prompt.txt` is only a title.
        return None if one_file and path not in shown else path
    quoted = {_resolved(path, shown) for path in _QUOTED.findall(lead)}
    return quoted.pop() if len(quoted) == 1 and not one_file else None


def _resolved(path: str, shown: Mapping[str, str]) -> str:
    """Models drop the folder from a path that they were shown."""
    path = path.strip().removeprefix("./")
    alike = [known for known in shown if known.endswith(f"/{path}")]
    return alike[0] if path not in shown and len(alike) == 1 else path


def _file_holding(old: str, shown: Mapping[str, str]) -> str | None:
    holders = [path for path, text in shown.items() if old.strip() and old.strip() in text]
    return holders[0] if len(holders) == 1 else None


def _place(blocks: list[Block], shown: Mapping[str, str]) -> dict[str, str]:
    """Tell the new file from the old one quoted, from drafts and from examples."""
    placed = {}
    for path, old in shown.items():
        opening = _opening(old)
        fresh = [block for block in blocks if block.body.strip() != old.strip()] or blocks
        fitting = [block for block in fresh if opening and _opening(block.body).startswith(opening)]
        if not fitting and len(shown) == 1:
            fitting = [block for block in fresh if block.info.lower() in _PROSE_TAGS] or fresh
        if fitting:
            longest = max(len(block.body) for block in fitting)
            placed[path] = [block for block in fitting if 3 * len(block.body) >= 2 * longest][-1].body
    # Two files that open alike cannot be told apart.
    return placed if len(set(placed.values())) == len(placed) else {}


def _ending_like(text: str, old: str) -> str:
    return text.rstrip("\n") + old[len(old.rstrip("\n")) :]
