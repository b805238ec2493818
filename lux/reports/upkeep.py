"""What `lux doctor` found, and what `lux gc` removed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lux.reports.text import counted

if TYPE_CHECKING:
    from lux.engine.stored.cleaning import GcResult
    from lux.engine.stored.doctoring import DoctorResult


def doctor_screen(result: DoctorResult) -> Iterator[str]:
    faults = sum(check.status in ("failed", "damaged") for check in result.checks)
    yield f"{counted(faults, 'check') if faults else 'No check'} failed. Nothing was spent."
    yield ""
    for check in result.checks:
        yield f"  {check.status:<8}{check.topic:<10}{check.message}"


def gc_screen(result: GcResult) -> Iterator[str]:
    size, removed = _size(result.bytes_freed), result.removed
    yield f"{'Would free about' if result.dry_run else 'Freed'} {size} in {result.state_dir}."
    for run in result.dropped:
        yield f"  {'Would drop' if result.dry_run else 'Dropped'} {run}"
    if removed.results or removed.grades or removed.blobs:
        rows = f"{counted(removed.results, 'result')}, {counted(removed.grades, 'grade')}"
        yield f"  No kept run needs {rows} and {counted(removed.blobs, 'file')} in the store."
    hint = " Choose runs to drop with `--drop` or `--older-than`." * (
        bool(result.kept) and not result.dropped
    )
    yield f"{counted(len(result.kept), 'run')} kept.{hint}"


def _size(count: int) -> str:
    return f"{count / 2**20:,.1f} MB" if count >= 2**20 else f"{count / 2**10:,.0f} kB"
