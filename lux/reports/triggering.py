"""Precision and recall of a skill's triggering, for the last screen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lux.grading.triggering import Triggering
from lux.reports.text import table


def triggering_lines(found: Sequence[Triggering]) -> Iterator[str]:
    if not found:
        return
    several = len({each.profile for each in found}) > 1
    rows = [
        [
            each.candidate,
            each.split,
            each.profile if several else "",
            _share(each.precision, each.hits, each.false_alarms),
            _share(each.recall, each.hits, each.misses),
        ]
        for each in found
    ]
    yield from (
        f"  {line}" for line in table(["triggering", "split", "profile", "precision", "recall"], rows)
    )
    yield ""


def _share(value: float | None, right: int, wrong: int) -> str:
    return "n/a" if value is None else f"{value:.2f} ({right} of {right + wrong})"
