"""Find the JSON objects in what a model wrote: bare, in a fence, or amid prose and reasoning."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

_THOUGHT = "(?:think|thinking|reasoning)"
_LANDMARK = re.compile(rf'\{{\s*+"|<(/?){_THOUGHT}>', re.IGNORECASE)
_END_OF_THOUGHT = re.compile(rf"</{_THOUGHT}>", re.IGNORECASE)
_BRACE = re.compile(r"[{}]")
# Each failure to decode costs a pass over the text before it. Past this many, the text is noise.
_MOST_BROKEN = 500
_MOST_DEPTH_SHOWN = 20


class Pairs(tuple[tuple[str, object], ...]):
    """A JSON object as it was written, so that a repeated key is not lost."""

    __slots__ = ()


# Not strict: a line break typed inside a string has only one meaning.
_DECODER = json.JSONDecoder(object_pairs_hook=Pairs, strict=False)


@dataclass(frozen=True, slots=True)
class Found:
    pairs: Pairs
    source: str


def outer_objects(text: str) -> list[Found]:
    """The objects that are inside no other, whole or broken, and are no part of the model's thinking."""
    found: list[Found] = []
    position = broken = 0
    while landmark := _LANDMARK.search(text, position):
        start = landmark.start()
        if landmark[0].startswith("{"):
            try:
                pairs, position = _DECODER.raw_decode(text, start)
                found.append(Found(pairs, text[start:position]))
            except (ValueError, RecursionError):
                position, broken = _past_broken_object(text, start), broken + 1
                if broken > _MOST_BROKEN:
                    return []
        elif landmark[1]:
            # Some chat templates open the thought themselves, so only its end is in the reply.
            found, position = [], landmark.end()
        else:
            position = _past_thought(text, landmark)
    return found


def as_json(value: object) -> str:
    """A part of a found object, written out again."""
    return json.dumps(_plain(value, _MOST_DEPTH_SHOWN), ensure_ascii=False)


def _plain(value: object, depth: int) -> object:
    if not isinstance(value, Pairs | list):
        return value
    if not depth:
        return "…"
    if isinstance(value, Pairs):
        return {key: _plain(item, depth - 1) for key, item in value}
    return [_plain(item, depth - 1) for item in value]


def _past_thought(text: str, tag: re.Match[str]) -> int:
    if end := _END_OF_THOUGHT.search(text, tag.start()):
        return end.end()
    # Never closed and in mid-line, the tag is only spoken of, as when the answer under review holds one.
    spoken_of = text[text.rfind("\n", 0, tag.start()) + 1 : tag.start()].strip()
    return tag.end() if spoken_of else len(text)


def _past_broken_object(text: str, start: int) -> int:
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    end = _END_OF_THOUGHT.search(text, start)
    return end.start() if end else len(text)
