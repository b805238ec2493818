"""Rows from CSV and TSV, as spreadsheets and people save them."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Set
from dataclasses import dataclass

from lux.cases.columns import RESERVED, column_key, spellings, tidy
from lux.cases.findings import Findings
from lux.cases.rows import Row
from lux.cases.table_layout import Layout, Lines, find_layout
from lux.core.errors import InputError, Location, Problem

_DELIMITER_NAMES = {",": "a comma", ";": "a semicolon", "\t": "a tab"}
_ALWAYS_NEEDED = frozenset(("expected", "prompt"))

_Record = tuple[Location, list[str]]


def read_table(text: str, file: str, usual_delimiter: str, named: Set[str], findings: Findings) -> list[Row]:
    """`named` holds the keys of the columns that the campaign's templates use."""
    # The limit is the whole process's, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 1))
    needed = _ALWAYS_NEEDED.union(named)
    layout = find_layout(text, usual_delimiter, needed | {"assertions"})
    if layout is None:
        return []
    records = _records(text, file, layout, findings)
    if not records:
        return []
    (where, names), *body = records
    if layout.has_title:
        findings.note(where, "Read this line as the header, and what is above it as a title.")
    elif len(names) == 1 and _reads_as_sentence(names[0]) and column_key(names[0]) not in needed:
        findings.note(where, "Read this line as the header. If it is a case, add a header above it.")
    rows: list[Row] = []
    with findings.collect(where):
        header = _Header(names, layout.delimiter, needed)
        for place, cells in body:
            if header.is_repeated_by(cells):
                findings.note(place, "Skipped a repeat of the header.")
            elif fault := header.misfit(cells):
                findings.refuse(place, fault, kind=f"cells in {file}")
            else:
                rows.append(header.row(place, cells))
    return rows


def _reads_as_sentence(name: str) -> bool:
    return len(name.split()) > 2 or name.rstrip().endswith(("?", ".", "!"))


def _records(text: str, file: str, layout: Layout, findings: Findings) -> list[_Record]:
    records: list[_Record] = []
    try:
        records.extend(_parse(text, file, layout, quoted=True))
    except InputError as error:
        if layout.delimiter == "\t":
            # Many programs write TSV with no quoting at all, so that a quote is just text.
            unquoted = list(_parse(text, file, layout, quoted=False))
            if len({len(cells) for _, cells in unquoted}) == 1:
                return unquoted
        findings.refuse(error.problems[0].where, error.problems[0].message)
    return records


def _parse(text: str, file: str, layout: Layout, *, quoted: bool) -> Iterator[_Record]:
    """Each record that is not blank, with the line on which it starts."""
    reader = csv.reader(
        Lines(text, layout.header_start),
        delimiter=layout.delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=layout.padded,
        strict=True,
    )
    line = first_line = text.count("\n", 0, layout.header_start) + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Location(file, line), [cell.rstrip(" ") for cell in cells] if layout.padded else cells
            line = first_line + reader.line_num
    except csv.Error:
        message = (
            "A quoted cell is not closed, or has text after its closing quote. "
            'Put quotes around the whole cell, and write a quote inside it as `""`.'
        )
        raise InputError(Problem(Location(file, line), message)) from None


@dataclass
class _Header:
    cells: list[str]
    delimiter: str
    needed: Set[str]

    def __post_init__(self) -> None:
        positions = [position for position, cell in enumerate(self.cells) if tidy(cell)]
        self._names = spellings(tuple(self.cells[position] for position in positions))
        self._positions = dict(zip(self._names, positions, strict=True))
        self._width = max(positions, default=-1) + 1
        self._unnamed = sorted(set(range(self._width)).difference(positions))
        self._reserved = RESERVED.intersection(self._names)

    def is_repeated_by(self, cells: list[str]) -> bool:
        return len(self._names) > 1 and cells[1:] == self.cells[1:] and self._starts_alike(cells[0])

    def _starts_alike(self, cell: str) -> bool:
        return column_key(cell) == column_key(self.cells[0])

    def misfit(self, cells: list[str]) -> str | None:
        """Why a row cannot be read. It may leave off trailing cells that nothing needs."""
        if len(cells) > self._width and any(map(str.strip, cells[self._width :])):
            mark = _DELIMITER_NAMES.get(self.delimiter, f"`{self.delimiter}`")
            return f"{len(cells)} cells, but the header has {self._width}. Quote any text that holds {mark}."
        if len(cells) < self._width:
            for key, position in self._positions.items():
                if position >= len(cells) and key in self.needed:
                    return (
                        f"{len(cells)} {'cell' if len(cells) == 1 else 'cells'}, but the header has "
                        f"{self._width}. Add `{self._names[key]}`, or quote any text that holds a line break."
                    )
        for position in self._unnamed:
            cell = cells[position].strip() if position < len(cells) else ""
            is_row_number = position == 0 and cell.isdecimal()  # As pandas and R write by default.
            if cell and not is_row_number:
                return f"Column {position + 1} holds text but has no name. Name it in the header."
        return None

    def row(self, where: Location, cells: list[str]) -> Row:
        cells += [""] * (self._width - len(cells))
        values: dict[str, object] = {key: cells[position] for key, position in self._positions.items()}
        for key in self._reserved:
            if not cells[self._positions[key]].strip():
                del values[key]
        return Row(where, self._names, values)
