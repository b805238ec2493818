"""Turn a candidate's text back into bytes, the way the user saved the file."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from difflib import SequenceMatcher

from lux.core.errors import InputError, Location, Problem
from lux.core.text import detect_encoding

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")
_ENDING = re.compile(r"\r\n|\r|\n")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def saved_like(text: str, original: bytes, shown_as: str, usual_ending: str = "\n") -> bytes:
    """With the encoding, byte-order mark and line endings of `original`."""
    mark, encoding = _encoding(original)
    saved = _with_endings(text, _text(original), usual_ending)
    try:
        return mark + saved.encode(encoding)
    except UnicodeEncodeError as error:
        where = Location(shown_as, len(_ENDING.findall(saved, 0, error.start)) + 1)
        message = (
            f"The new text holds `{saved[error.start]}`, which the file's encoding, {encoding}, lacks. "
            "Save the file as UTF-8, and try again."
        )
        raise InputError(Problem(where, message)) from None


def line_ending(data: bytes) -> str | None:
    """The commonest one."""
    return _commonest_ending(_text(data))


def with_newlines(text: str) -> str:
    return _ENDING.sub("\n", text)


def _encoding(data: bytes) -> tuple[bytes, str]:
    return next((each for each in _MARKS if data.startswith(each[0])), None) or (b"", detect_encoding(data))


def _text(data: bytes) -> str:
    mark, encoding = _encoding(data)
    return data[len(mark) :].decode(encoding, "replace")


def _commonest_ending(text: str) -> str | None:
    return next((ending for ending, _ in Counter(_ENDING.findall(text)).most_common(1)), None)


def _with_endings(text: str, original: str, usual: str) -> str:
    """In a file of mixed endings, a line that stays keeps its own, and a new one gets the commonest."""
    text, ending = with_newlines(text), _commonest_ending(original) or usual
    uniform = text.replace("\n", ending)
    if len(set(_ENDING.findall(original))) < 2:
        return uniform
    old, (*lines, rest) = [each for each in _LINE.findall(original) if each[1]], text.split("\n")
    endings = [ending] * len(lines)
    for start, new_start, size in SequenceMatcher(
        None, [line for line, _ in old], lines
    ).get_matching_blocks():
        endings[new_start : new_start + size] = [own for _, own in old[start : start + size]]
    mixed = "".join(line + own for line, own in zip(lines, endings, strict=True)) + rest
    # A CR before an empty line's LF would read as one ending.
    return mixed if with_newlines(mixed) == text else uniform
