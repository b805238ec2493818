"""The data behind the candidate-by-case grid, cut to a size that a browser opens at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import orjson
from markupsafe import Markup

from lux.cases.case import Case
from lux.engine.running.evaluator import Job
from lux.engine.stored.reading import StoredRun
from lux.reports.flips import Flips
from lux.reports.pages.rendering import script_json
from lux.reports.pages.unit import unit_view
from lux.reports.text import one_line, printable
from lux.store.rows import Unit

ROW_BYTES = 6_000_000
DETAIL_BYTES = 9_000_000
_MOST_TEXT = 20_000
_FORMAT = 1

Cell = tuple[int, Job, Unit | None]
"""A unit, with the number of its column."""


@dataclass(frozen=True)
class Grid:
    json: Markup
    cases: int
    cases_left_out: int
    units: int
    """Of the cases that may be shown, whether there was room for them or not."""
    details_left_out: int
    test_cases_hidden: int
    splits: Sequence[str]


def grid_of(run: StoredRun, order: Sequence[str], flips: Flips, *, test_cases: bool, details: bool) -> Grid:
    """`order` is that of the candidates' columns. Without `details`, the page asks the server for them."""
    cells: defaultdict[str, list[Cell]] = defaultdict(list)
    columns = [(id, profile) for id in order for profile in run.inputs.spec.profiles]
    numbers = {column: number for number, column in enumerate(columns)}
    for job, unit in run.units():
        if test_cases or job.case.split != "test":
            cells[job.case.id].append((numbers[job.candidate.id, job.profile], job, unit))
    changes = {flip.case.id: "fixed" for flip in flips.fixed} | {
        flip.case.id: "broke" for flip in flips.broke
    }

    def interest(case: Case) -> tuple[bool, bool, bool]:
        passed = all(unit is None or unit.status == "passed" for _, _, unit in cells[case.id])
        return changes.get(case.id) != "broke", case.id not in changes, passed

    cases = sorted((case for case in run.inputs.cases if case.id in cells), key=interest)
    rows = _within(ROW_BYTES, (_row(case, cells[case.id], changes.get(case.id, "")) for case in cases))
    kept = [cells[case.id] for case in cases[: len(rows)]]
    units = sum(map(len, cells.values()))
    embedded = _within(DETAIL_BYTES, _details(run, kept, changes)) if details else []
    data = {"format": _FORMAT, "run": run.id, "columns": columns, "rows": rows, "details": embedded}
    return Grid(
        Markup(script_json(data).decode()),
        len(cases),
        len(cases) - len(rows),
        units,
        units - len(embedded) if details else 0,
        0 if test_cases else len(run.inputs.split("test")),
        sorted({case.split for case in cases}),
    )


def _within(budget: int, items: Iterator[object]) -> list[orjson.Fragment]:
    kept = []
    for encoded in map(script_json, items):
        if (budget := budget - len(encoded) - 1) < 0:
            break
        # orjson's own buffer is far larger than what it holds, so keep a copy.
        kept.append(orjson.Fragment(bytes(memoryview(encoded))))
    return kept


def _row(case: Case, cells: Sequence[Cell], change: str) -> object:
    units = [
        (column, job.repetition, unit.status if unit else "cancelled", unit and _rounded(unit.score))
        for column, job, unit in cells
    ]
    texts = one_line(case.prompt, 300), one_line(case.expected or "", 100), printable(" ".join(case.tags))
    return case.id, case.split, *texts, change, units


def _rounded(score: float | None) -> float | None:
    return score and round(score, 3)


def _details(run: StoredRun, rows: Sequence[Sequence[Cell]], changes: dict[str, str]) -> Iterator[object]:
    """First what a reader is likeliest to open: the cases that flipped, and the units that did not pass."""
    wanted: list[tuple[str, Job]] = []
    rest: list[tuple[str, Job]] = []
    for number, row in enumerate(rows):
        for column, job, unit in row:
            first = job.case.id in changes or (unit and unit.status != "passed")
            (wanted if first else rest).append((f"{number}/{column}/{job.repetition}", job))
    numbers: dict[str, int] = {}
    for key, job in chain(wanted, rest):
        view = unit_view(run, job, _MOST_TEXT)
        # Units share their system message and their input, so each text is stored once, and then numbered.
        texts = dict.fromkeys(text for _, blocks in view.sections for _, text, _ in blocks)
        new = [text for text in texts if text not in numbers]
        numbers |= {text: number for number, text in enumerate(new, len(numbers))}
        sections = [
            (title, [(label, numbers[text], look) for label, text, look in blocks])
            for title, blocks in view.sections
        ]
        yield key, view.locator, view.facts, sections, new
