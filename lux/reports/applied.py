"""The screen of `lux apply`."""

from __future__ import annotations

from collections.abc import Iterator

from lux.engine.shipping.applying import ApplyResult
from lux.reports.summary import run_name
from lux.reports.text import one_line
from lux.subjects.apply_plan import shown


def apply_screen(result: ApplyResult) -> Iterator[str]:
    what = f"`{result.candidate}` of {result.run}"
    yield {
        "applied": f"{'Would apply' if result.dry_run else 'Applied'} {what}.",
        "undone": f"{'Would take' if result.dry_run else 'Took'} back {what}.",
        "already_applied": f"Your files already hold {what}.",
        "nothing_to_apply": "Nothing to apply.",
    }[result.outcome]
    yield from (f"  {file.change:<7} {one_line(shown(file.path), 4000)}" for file in result.files)
    yield from result.notices
    if result.outcome == "applied" and not result.dry_run:
        yield f"Take it back: lux apply {run_name(result.run_dir)} --undo"
