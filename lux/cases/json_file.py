"""Cases from JSON and JSON Lines. Either name may hold either form."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import NoReturn

from lux.cases.findings import Findings
from lux.cases.rows import WrittenFloat
from lux.core.errors import InputError, Location, Problem
from lux.core.text import storable
from lux.core.yaml_source import MAX_DEPTH

_MOST_BROKEN_LINES = 20
_SPACE = re.compile(r"[\s\ufeff]*")
_BETWEEN_LINES = re.compile(r"[\s\ufeff,]*")
_WRAPPER = re.compile(r'[\s\ufeff]*\{\s*"cases"\s*:\s*(?=\[)')


def _mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise InputError(f"`{storable(name)}` is set twice in one object. Keep one of them.")
    return mapping


def _not_a_number(name: str) -> NoReturn:
    raise InputError(f"`{name}` is not valid JSON. Write `null`, or put it in quotes.")


# The standard library's parser, because it can report repeated keys and keep a number's digits.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_mapping, parse_float=WrittenFloat, parse_constant=_not_a_number
)


def read_json(text: str, file: str, findings: Findings) -> Iterator[tuple[object, Location]]:
    """Each case, with its line: from a list, from `{"cases": [...]}`, or one after another."""
    cursor = _Cursor(text, file)
    if wrapper := _WRAPPER.match(text):
        cursor.offset = wrapper.end()
        yield from cursor.items()
        if not cursor.take("}") or cursor.more():
            cursor.fail("Expected the file to end after `cases`. Move other keys to the campaign file.")
        return
    broken = 0
    while cursor.more(_BETWEEN_LINES):
        if text.startswith("[", cursor.offset):
            yield from cursor.items()
            continue
        try:
            yield cursor.value()
        except InputError as error:
            findings.refuse(error.problems[0].where, error.problems[0].message, kind=f"JSON in {file}")
            broken += 1
            if broken == _MOST_BROKEN_LINES or not cursor.skip_to_next_case():
                return


def parse_json_cell(
    text: str, column: str, example: str = '[{"type": "contains", "value": "Oslo"}]'
) -> object:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        reason = error.msg if isinstance(error, json.JSONDecodeError) else "Too large"
        raise InputError(f"`{column}` is not valid JSON: {reason}. Write it as `{example}`.") from None


class _Cursor:
    def __init__(self, text: str, file: str) -> None:
        self.offset = 0
        self._text = text
        self._file = file
        self._line = 1
        self._counted_to = 0

    def where(self) -> Location:
        self._line += self._text.count("\n", self._counted_to, self.offset)
        self._counted_to = self.offset
        return Location(self._file, self._line)

    def fail(self, message: str) -> NoReturn:
        raise InputError(Problem(self.where(), message)) from None

    def more(self, gap: re.Pattern[str] = _SPACE) -> bool:
        if match := gap.match(self._text, self.offset):
            self.offset = match.end()
        return self.offset < len(self._text)

    def take(self, mark: str) -> bool:
        found = self.more() and self._text[self.offset] == mark
        self.offset += found
        return found

    def skip_to_next_case(self) -> bool:
        self.offset = self._text.find("\n{", self.offset) + 1
        return self.offset > 0

    def items(self) -> Iterator[tuple[object, Location]]:
        self.take("[")
        while not self.take("]"):
            yield self.value()
            if self.take("]"):
                return
            if not self.take(","):
                self.fail("Not valid JSON: expected `,` between cases, or `]` after the last.")

    def value(self) -> tuple[object, Location]:
        where = self.where()
        try:
            value, self.offset = _DECODER.raw_decode(self._text, self.offset)
        except json.JSONDecodeError as error:
            raise InputError(self._syntax_problem(error, where)) from None
        except InputError as error:
            self.fail(str(error))
        except RecursionError:
            self.fail(f"A value is nested more than {MAX_DEPTH} levels deep. Flatten it.")
        except ValueError:
            self.fail("A number has too many digits. Write it as text.")
        return value, where

    def _syntax_problem(self, error: json.JSONDecodeError, start: Location) -> Problem:
        if error.pos > self.offset and (error.colno == 1 or error.pos == len(self._text)):
            return Problem(start, "Not valid JSON: this case is cut short. Close its quotes and brackets.")
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        advice = "JSON needs double quotes, and has no comments or trailing commas."
        return Problem(
            Location(self._file, error.lineno), f"Not valid JSON at column {error.colno}: {reason}. {advice}"
        )
