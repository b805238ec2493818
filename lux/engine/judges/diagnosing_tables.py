"""Confusion tables: which label was given where which was due."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from lux.cases.columns import folded
from lux.engine.judges.annotating import labelled_of
from lux.engine.running.agreement import judged_pair
from lux.engine.running.evaluator import Job
from lux.engine.running.evidence import result_of
from lux.engine.stored.run_units import RunUnits
from lux.grading.verdict import DEFAULT_THRESHOLD
from lux.store.labels import read_labels
from lux.store.rows import Unit

OTHER = "(other)"
_MOST_LABELS = 30
_LONGEST_LABEL = 40
Pairs = Sequence[tuple[Job, Unit]]


@dataclass(frozen=True)
class Confusion:
    rows: str
    columns: str
    counts: Mapping[str, Mapping[str, int]]
    """By row, then column."""


def confusions(stored: RunUnits, pairs: Pairs) -> tuple[Confusion, ...]:
    pairs = [(job, unit) for job, unit in pairs if unit.status != "errored"]
    if stored.inputs.rules.grader:
        tables = [_table("label", "judge", (judged_pair(unit.metrics) for _, unit in pairs))]
    else:
        tables = [
            _table("expected", "reply", _classes(stored, pairs)),
            _table("label", "assertions", _annotated(stored, pairs)),
        ]
    return tuple(table for table in tables if table.counts)


def _table(rows: str, columns: str, cells: Iterable[tuple[str, str]]) -> Confusion:
    counts: dict[str, dict[str, int]] = {}
    for (row, column), count in sorted(Counter(cells).items()):
        counts.setdefault(row, {})[column] = count
    return Confusion(rows, columns, counts)


def _bare(text: str) -> str:
    return folded(text).strip("\"'`").rstrip(".").strip("\"'` ")


def _classes(stored: RunUnits, pairs: Pairs) -> Iterator[tuple[str, str]]:
    """Nothing unless the answers are labels: a few short texts, each the answer to several cases."""
    answers = {job.case.id: job.case.expected for job, _ in pairs if job.case.expected}
    labels = {_bare(answer): answer.strip() for answer in answers.values()}
    if not 1 < len(labels) <= min(_MOST_LABELS, len(answers) / 2) or max(map(len, labels)) > _LONGEST_LABEL:
        return
    for job, unit in pairs:
        if job.case.expected and (result := result_of(unit, stored.store)):
            yield labels[_bare(job.case.expected)], labels.get(_bare(result.reply.text), OTHER)


def _annotated(stored: RunUnits, pairs: Pairs) -> Iterator[tuple[str, str]]:
    labels = read_labels(stored.run.state)
    for job, unit in pairs if labels else ():
        if (output := labelled_of(stored, job, unit)) and (label := labels.get(output.output_hash)):
            good = (label.score or 0) >= DEFAULT_THRESHOLD if label.passed is None else label.passed
            yield "pass" if good else "fail", "pass" if unit.status == "passed" else "fail"
