"""Outputs as a person labels them: in a spreadsheet, or one at a time on a terminal."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator

from lux.core.templates import as_text
from lux.engine.judges.annotating import Annotated
from lux.engine.judges.annotating_sheet import sheet_hash
from lux.engine.judges.labelled_activity import activity_text
from lux.reports.text import counted, printable, spreadsheet_cell
from lux.store.labels import Labelled


def _parts(output: Labelled) -> dict[str, str]:
    """Never the grades, which would sway the label."""
    return {
        "prompt": output.prompt,
        "expected": as_text(output.values.get("expected", "")),
        "activity": activity_text(output.activity),
        "output": output.output,
    }


def label_sheet(outputs: Iterable[Labelled]) -> str:
    rows = [{"locator": each.locator, "output_hash": sheet_hash(each), **_parts(each)} for each in outputs]
    every = ("locator", "output_hash", "prompt", "expected", "activity", "output")
    columns = [key for key in every if key in ("locator", "output") or any(row[key] for row in rows)]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*columns, "label", "note"])
    writer.writerows([*(spreadsheet_cell(row[key]) for key in columns), "", ""] for row in rows)
    return text.getvalue()


def output_lines(output: Labelled) -> Iterator[str]:
    for heading, text in _parts(output).items():
        if text:
            yield f"{heading.capitalize()}:"
            yield from (f"  │ {line}" for line in printable(text).split("\n"))


def annotated_line(result: Annotated) -> str:
    unchanged = f", and left {result.unchanged:,} unchanged" * bool(result.unchanged)
    by_model = f" ({result.model_labelled:,} model-labelled)" * bool(result.model_labelled)
    recorded = counted(result.recorded, "label")
    return f"Recorded {recorded}{unchanged}. Labelled outputs: {result.labelled:,}{by_model}."
