"""What a grader campaign adds to the last screen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lux.engine.results import Agreement
from lux.reports.text import table

_COLUMNS = {
    "agreement": "agreement",
    "kappa": "kappa",
    "false pass": "false_positive_rate",
    "false fail": "false_negative_rate",
    "coverage": "coverage",
}


def agreement_lines(agreements: Sequence[Agreement]) -> Iterator[str]:
    shown = [each for each in agreements if each.split != "train"] or agreements
    if not shown:
        return
    several = len({each.profile for each in shown}) > 1
    rows = [
        [
            each.candidate,
            each.profile * several,
            "" if each.split == "all" else each.split,
            f"{sum(sum(row.values()) for row in each.confusion.values()):,}",
            *(
                "" if (v := each.metrics.get(f"grader.{name}")) is None else f"{v:.2f}"
                for name in _COLUMNS.values()
            ),
        ]
        for each in shown
    ]
    header = ["rubric", "judge", "split", "outputs", *_COLUMNS]
    yield from (f"  {line}" for line in table(header, rows, right=range(3, len(header))))
    yield ""
