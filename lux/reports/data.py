"""The reports for other programs. Both hold every unit, those of the test split too."""

from __future__ import annotations

import csv
import io
import json
from typing import cast

from lux.core.plain import to_json
from lux.engine.stored.reading import StoredRun
from lux.reports.text import spreadsheet_cell

FORMAT = 1
_NAMES = ("locator", "case", "candidate", "profile", "repetition", "split", "status", "score")


def json_report(run: StoredRun, /, *, test_cases: bool) -> str:
    """ASCII only, and a unit to a line, so that a report kept in git has a short diff."""
    fields = cast(dict[str, object], to_json(run.result))
    fields.pop("results", None)
    head = json.dumps({"format": FORMAT, **fields, "git_commit": run.git_commit}, indent=2, allow_nan=False)
    units = ",\n".join(f"    {json.dumps(to_json(unit), allow_nan=False)}" for unit in run.results())
    return f'{head[:-2]},\n  "results": [\n{units}\n  ]\n}}\n'


def csv_report(run: StoredRun, /, *, test_cases: bool) -> str:
    metrics = sorted({name for unit in run.evidence for name in unit.metrics})
    taken = (*_NAMES, "prompt", "expected", "output", "reason")
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([*taken, *(spreadsheet_cell(f"metric.{m}" if m in taken else m) for m in metrics)])
    for unit in run.results():
        case = run.cases[unit.case]
        cells = [getattr(unit, name) for name in _NAMES]
        cells += [case.prompt, case.expected, unit.output, unit.reason, *map(unit.metrics.get, metrics)]
        writer.writerow(spreadsheet_cell(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue()
