"""The page that holds two runs against each other."""

from __future__ import annotations

import json
from dataclasses import dataclass
from urllib.parse import quote

from lux.engine.evaluation.changes import CHANGES, CaseChange, Reading
from lux.engine.evaluation.comparing import compare
from lux.engine.evaluation.sides import read_side
from lux.engine.stored.reading import StoredRun
from lux.reports.pages.charts import axis
from lux.reports.pages.rendering import render
from lux.reports.story import WHY_TEST_IS_HIDDEN
from lux.search.metrics import BUILT_IN

_MOST_CASES = 500


@dataclass(frozen=True)
class Line:
    change: CaseChange
    prompt: str
    link: str


def comparison_page(a: StoredRun, b: StoredRun, *, test_cases: bool) -> str:
    result = compare(read_side(a.folder, None, None), read_side(b.folder, None, None))
    rows = {row.locator: (run, row) for run, side in ((a, result.a), (b, result.b)) for row in side.rows}
    sealed = {row.case for _, row in rows.values() if row.split == "test" and not test_cases}
    changed = sorted(
        filter(_is_news, result.cases), key=lambda each: (not each.lost, CHANGES.index(each.change))
    )
    listed = [each for each in changed if each.case not in sealed]
    lines = []
    for change in listed[:_MOST_CASES]:
        run, row = rows[change.locator]
        unit = quote(json.dumps([row.case, row.candidate, row.profile, row.repetition]))
        link = f"/runs/{quote(run.id)}{'?test=1' * test_cases}#unit={unit}"
        lines.append(Line(change, run.cases[row.case].prompt, link))
    gaps = {"Score": result.difference, "Pass rate": result.pass_rate}
    points = BUILT_IN["score"].show_change
    return render(
        "comparison.html",
        served=True,
        result=result,
        gaps={name: gap for name, gap in gaps.items() if gap},
        axis=axis([0, *(end for gap in gaps.values() if gap for end in (gap.lower, gap.upper))], points),
        lines=lines,
        more=len(listed) - len(lines),
        hidden=len(changed) - len(listed),
        why_hidden=WHY_TEST_IS_HIDDEN,
        reading=_reading,
    )


def _is_news(case: CaseChange) -> bool:
    return case.lost or {case.change, *(each.change for each in case.assertions)} != {"unchanged"}


def _reading(reading: Reading | None) -> str:
    if reading is None:
        return "–"
    if reading.passed is None:
        return "no result"
    verdict = {1.0: "✓ passed", 0.0: "✕ failed"}.get(reading.passed, f"passed {reading.passed:.0%}")
    return verdict if reading.score in (None, reading.passed) else f"{verdict} ({reading.score:.3g})"
