"""A person's label on a unit's reply: the one thing that the dashboard writes."""

from __future__ import annotations

from dataclasses import dataclass

import orjson

from lux.core.errors import InputError
from lux.engine.judges.annotating import labelled_of, record
from lux.engine.running.evaluator import Job
from lux.engine.stored.reading import StoredRun
from lux.engine.stored.run_units import RunUnits
from lux.reports.text import printable
from lux.store.labels import Label, Labelled, read_labels


@dataclass(frozen=True)
class ShownLabel:
    summary: str
    note: str


@dataclass(frozen=True)
class Offer:
    label: ShownLabel | None
    """The one in force."""


def offer(run: StoredRun, job: Job) -> Offer | None:
    """None if the unit has no whole reply to label."""
    if (output := _output(run, job)) is None:
        return None
    label = read_labels(run.folder.state).get(output.output_hash)
    return Offer(_shown(label) if label else None)


def save(run: StoredRun, job: Job, body: bytes) -> ShownLabel:
    if (output := _output(run, job)) is None:
        raise InputError("This unit has no whole reply, so there is nothing to label.")
    try:
        sent = orjson.loads(body)
        label = Label(output, passed=sent["passed"], note=sent.get("note", ""))
    except (ValueError, KeyError, TypeError):
        raise InputError("A label is a JSON object with `passed`, and perhaps a `note`.") from None
    record(run.folder.state, [label])
    return _shown(label)


def _output(run: StoredRun, job: Job) -> Labelled | None:
    if (unit := run.known(job)) is None:
        return None
    return labelled_of(RunUnits(run.folder, run.store, run.inputs, ()), job, unit)


def _shown(label: Label) -> ShownLabel:
    return ShownLabel(label.verdict + " (model-labelled)" * (label.by == "model"), printable(label.note))
