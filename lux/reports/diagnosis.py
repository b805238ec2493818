"""The screen of `lux diagnose`."""

from __future__ import annotations

from collections.abc import Iterator

from lux.engine.judges.diagnosing import Diagnosis, Group
from lux.engine.judges.diagnosing_tables import Confusion
from lux.reports.summary import spend_line, wrapped
from lux.reports.text import counted, one_line, table

_MOST_GROUPS = 15
_MOST_COLUMNS = 10
_MOST_MIX_UPS = 15


def diagnosis_screen(result: Diagnosis) -> Iterator[str]:
    errored = f" {result.errored:,} errored, which is no fault of its own." * bool(result.errored)
    share = f"{result.failed:,} of {counted(result.units, 'unit')}"
    yield f"`{result.candidate}` failed {share} in {result.run}.{errored}"
    for group in result.groups[:_MOST_GROUPS]:
        yield ""
        yield from _group(group)
    if len(result.groups) > _MOST_GROUPS:
        yield f"… and {len(result.groups) - _MOST_GROUPS:,} more, which `--json` lists."
    for confusion in result.confusion:
        yield ""
        yield from _confusion(confusion)
    if result.judge_run:
        yield ""
        yield from wrapped(f"{spend_line(result.spend)} The journal is in run {result.judge_run}.")
    if result.status != "completed":
        yield from wrapped(f"Paused. {result.message}" if result.status == "paused" else "Interrupted.")
        yield "Run the same command to go on."


def _group(group: Group) -> Iterator[str]:
    example = group.example
    yield f"{group.count:,} × {one_line(group.cause, 200)}" + " (says the judge)" * (group.by == "judge")
    lines = {
        "Example": example.locator,
        "Input": example.prompt,
        "Output": example.output,
        "Reason": example.reason,
        "Try": group.fix,
    }
    yield from (f"  {name + ':':<8} {one_line(text, 300)}" for name, text in lines.items() if text)


def _confusion(confusion: Confusion) -> list[str]:
    counts = confusion.counts
    columns = list(dict.fromkeys([*counts, *(column for row in counts.values() for column in row)]))
    if len(columns) <= _MOST_COLUMNS:
        rows = [[name, *(f"{row.get(column, 0):,}" for column in columns)] for name, row in counts.items()]
        header = [f"{confusion.rows} \\ {confusion.columns}", *(one_line(name, 40) for name in columns)]
        return table(header, rows, right=range(1, len(header)))
    # Too wide for a terminal, so only the commonest mix-ups are shown.
    cells = [(n, name, column) for name, row in counts.items() for column, n in row.items() if column != name]
    worst = sorted(cells, key=lambda cell: -cell[0])[:_MOST_MIX_UPS]
    return table(
        [confusion.rows, confusion.columns, "units"], [[*names, f"{n:,}"] for n, *names in worst], [2]
    )
