"""Find a table's delimiter and its header, which may stand below a title."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass
from itertools import islice

from lux.cases.columns import RESERVED, column_key, tidy

_DELIMITERS = ",;\t|"
_RECORDS_SAMPLED = 40
_LONGEST_NAME = 200
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_SEP_LINE = re.compile(r'\s*"?sep=([^"\n ])"?[,;\t ]*\n', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    header_start: int
    """The header's offset in the text."""
    padded: bool
    """Whether spaces around the delimiters are layout, as in `text, expected`."""
    has_title: bool


@dataclass(frozen=True, slots=True)
class _Record:
    start: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(tidy(cell)) for cell in self.cells)


class Lines(Iterator[str]):
    """Splits at `\\n` alone, where `str.splitlines` would also break a cell at U+2028."""

    def __init__(self, text: str, start: int) -> None:
        self._matches = _LINE.finditer(text, start)
        self.offset = start

    def __next__(self) -> str:
        match = next(self._matches)
        self.offset = match.end()
        return match[0]


def find_layout(text: str, usual_delimiter: str, needed: Set[str]) -> Layout | None:
    """`needed` holds the keys of columns that the campaign names. An empty file has no layout."""
    declared = _SEP_LINE.match(text)
    delimiters = declared[1] if declared else dict.fromkeys(usual_delimiter + _DELIMITERS)
    samples = {mark: _sample(text, declared.end() if declared else 0, mark) for mark in delimiters}
    if not any(record.filled for sample in samples.values() for record in sample):
        return None
    choices = [(mark, _header(sample, needed)) for mark, sample in samples.items() if sample]
    delimiter, header = max(choices, key=lambda choice: _fit(choice[1], samples[choice[0]], needed))
    return Layout(
        delimiter, header.start, _is_padded(text, header, delimiter), header is not samples[delimiter][0]
    )


def _sample(text: str, start: int, delimiter: str) -> list[_Record]:
    def records() -> Iterator[_Record]:
        lines = Lines(text, start)
        offset = start
        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if (record := _Record(offset, cells)).filled:
                yield record
            offset = lines.offset

    return list(islice(records(), _RECORDS_SAMPLED))


def _known_names(record: _Record, needed: Set[str]) -> int:
    """`id` or `tags` alone may well be data, so they count only beside a needed name."""
    keys = {column_key(cell) for cell in record.cells if len(cell) <= _LONGEST_NAME}
    return len(keys & (needed | RESERVED)) if keys & needed else 0


def _header(sample: list[_Record], needed: Set[str]) -> _Record:
    named = max(sample, key=lambda record: (_known_names(record, needed), record.filled > 1))
    if _known_names(named, needed):
        return named
    # With no name to go by, only a lone cell above wider rows is surely a title.
    usual_width = Counter(record.filled for record in sample).most_common(1)[0][0]
    return named if usual_width > 1 else sample[0]


def _fit(header: _Record, sample: list[_Record], needed: Set[str]) -> tuple[int, bool, float]:
    below = [record for record in sample if record.start >= header.start]
    as_wide = sum(len(record.cells) == len(header.cells) for record in below) / len(sample)
    divides = len(header.cells) > 1
    return _known_names(header, needed), divides, as_wide if divides else 0


def _is_padded(text: str, header: _Record, delimiter: str) -> bool:
    cells = next(Lines(text, header.start)).rstrip("\n").split(delimiter)
    named = [cell for cell in cells if cell.strip()]
    return len(named) > 1 and all(cell.startswith(" ") for cell in named[1:])
