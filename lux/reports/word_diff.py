"""The difference between two candidates, by word."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from lux.subjects.candidate import Candidate

Span = tuple[Literal["same", "removed", "added", "folded"], str]
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
# Chinese and Japanese put no spaces between words, so each of their characters stands alone.
_WORD = re.compile(r"[^\W\u3040-\u9fff]+|[^\S\n]+|.", re.DOTALL)
_CONTEXT_LINES = 3
# Matching takes quadratic time at worst. Past this many pairs of words, whole lines are marked.
_MOST_PAIRS = 4_000_000
# Below this share of words in common, marking each word gives confetti.
_LEAST_LIKENESS = 0.3


@dataclass(frozen=True)
class FileDiff:
    path: str
    change: Literal["changed", "added", "removed", "binary"]
    spans: tuple[Span, ...]

    def words(self, kind: str) -> int:
        return sum(len(text.split()) for each, text in self.spans if each == kind)


def file_diffs(old: Candidate, new: Candidate) -> Iterator[FileDiff]:
    for path in sorted({*old.contents, *new.contents}):
        if old.contents.get(path) == new.contents.get(path):
            continue
        if path in old.binaries or path in new.binaries:
            yield FileDiff(path, "binary", ())
            continue
        spans = tuple(word_diff(old.files.get(path, ""), new.files.get(path, "")))
        if path not in old.files:
            yield FileDiff(path, "added", spans)
        else:
            yield FileDiff(path, "changed" if path in new.files else "removed", spans)


def word_diff(old: str, new: str) -> Iterator[Span]:
    """Long runs of unchanged lines come as `folded`. No text is lost or changed."""
    before, after = _LINE.findall(old), _LINE.findall(new)
    for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        spans = _folded(before[a:b]) if tag == "equal" else _words("".join(before[a:b]), "".join(after[c:d]))
        yield from (span for span in spans if span[1])


def _folded(lines: list[str]) -> Iterator[Span]:
    if len(lines) <= 4 * _CONTEXT_LINES:
        yield "same", "".join(lines)
        return
    yield "same", "".join(lines[:_CONTEXT_LINES])
    yield "folded", "".join(lines[_CONTEXT_LINES:-_CONTEXT_LINES])
    yield "same", "".join(lines[-_CONTEXT_LINES:])


def _words(old: str, new: str) -> Iterator[Span]:
    before, after = _WORD.findall(old), _WORD.findall(new)
    blocks = []
    if len(before) * len(after) <= _MOST_PAIRS:
        matches = SequenceMatcher(lambda word: word == " ", before, after).get_matching_blocks()
        # A space alone between two changes would cut one phrase into several.
        blocks = [m for m in matches if "".join(before[m.a : m.a + m.size]).strip(" ")]
    if sum(block.size for block in blocks) < _LEAST_LIKENESS * min(len(before), len(after)):
        blocks = []
    a = b = 0
    for start_a, start_b, size in (*blocks, (len(before), len(after), 0)):
        yield "removed", "".join(before[a:start_a])
        yield "added", "".join(after[b:start_b])
        yield "same", "".join(before[start_a : start_a + size])
        a, b = start_a + size, start_b + size
