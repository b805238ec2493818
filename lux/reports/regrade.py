"""The last screen of `lux grade`."""

from __future__ import annotations

from collections.abc import Iterator

from lux.engine.judges.regrading import GradeResult
from lux.reports.summary import run_name, score_text, spend_line, wrapped
from lux.reports.text import counted, one_line, table

_MOST_CHANGES = 20


def grade_screen(result: GradeResult) -> Iterator[str]:
    summary, changes = result.summary, result.changes
    graded = summary.passed + summary.failed
    yield f"Regraded {counted(graded, 'unit')} of {result.regraded}: {len(changes):,} changed."
    if result.scores:
        rows = [
            [
                each.candidate,
                "" if each.split == "all" else each.split,
                *map(score_text, (each.before, each.after)),
            ]
            for each in result.scores
        ]
        yield ""
        yield from (f"  {line}" for line in table(["candidate", "split", "before", "now"], rows))
    yield ""
    for change in changes[:_MOST_CHANGES]:
        yield f"{change.before} → {change.after}  {one_line(change.locator, 300)}"
    if len(changes) > _MOST_CHANGES:
        yield f"… and {len(changes) - _MOST_CHANGES:,} more, which `--json` lists."
    others = {"errored": summary.errored, "cancelled": summary.cancelled}
    counts = "".join(f", {count:,} {name}" for name, count in others.items() if count)
    yield from wrapped(
        f"{summary.passed:,} passed, {summary.failed:,} failed{counts}. {spend_line(result.spend)}"
    )
    if result.status != "completed":
        yield ""
        yield from wrapped(f"Paused. {result.message}" if result.status == "paused" else "Interrupted.")
        yield f"Go on: lux resume {run_name(result.run_dir)}"
