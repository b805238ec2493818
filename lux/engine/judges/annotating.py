"""`lux annotate`: find the stored outputs that can be labelled, and record labels on them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from lux.core.errors import InputError
from lux.core.hashing import digest
from lux.engine.judges.labelled_activity import activity_of
from lux.engine.running.evaluator import Job
from lux.engine.running.evidence import result_of
from lux.engine.running.unit_results import locator
from lux.engine.stored.locators import find_unit, locate_run
from lux.engine.stored.run_units import RunUnits, run_units
from lux.engine.stored.runs import StateDir
from lux.store.folder import RunFolder, StateFolder
from lux.store.labels import Label, Labelled, Labeller, add_labels, read_labels
from lux.store.rows import Unit
from lux.store.store import reading

_LOCATOR_PARTS = 5


@dataclass(frozen=True)
class Annotated:
    recorded: int
    unchanged: int
    """Labels that were already there, or that a model gave where a person has."""
    labelled: int
    """The campaign's outputs that now have a label."""
    model_labelled: int


def labelled_of(stored: RunUnits, job: Job, unit: Unit) -> Labelled | None:
    """None if the unit has no whole reply, as a judge is never asked about those."""
    result, case = result_of(unit, stored.store), job.case
    if result is None or result.reply.finish != "stop":
        return None
    transcript = result.reply.transcript
    if not (result.reply.text.strip() or (transcript and transcript.files)):
        return None
    return Labelled(
        stored.inputs.spec.id,
        locator(stored.run.id, job),
        case.input_key,
        case.cluster,
        case.prompts[: len(transcript.turns) or 1][-1] if transcript else case.prompt,
        dict(case.grader_values),
        result.reply.text,
        transcript and activity_of(transcript, case, stored.store),
    )


def outputs_of(run: RunFolder, candidates: Sequence[str] = (), splits: Sequence[str] = ()) -> list[Labelled]:
    """Each distinct output once, shuffled, so that whoever stops early has labelled a fair sample."""
    distinct: dict[str, Labelled] = {}
    with run_units(run) as stored:
        for job, unit in stored.chosen(candidates, splits, test=False):
            if output := labelled_of(stored, job, unit):
                distinct.setdefault(output.output_hash, output)
    return [distinct[key] for key in sorted(distinct, key=lambda key: digest("label-order/1", key))]


def is_locator(name: str) -> bool:
    parts = name.strip().rsplit("/", _LOCATOR_PARTS - 1)
    return len(parts) == _LOCATOR_PARTS and parts[-1].isdecimal() and not os.path.lexists(name)


class Outputs:
    """Finds outputs by locator, reading each run once."""

    def __init__(self, state_dir: StateDir) -> None:
        self._state_dir = state_dir
        self._runs: dict[str, tuple[RunFolder, dict[str, Labelled | None]]] = {}

    def at(self, name: str) -> tuple[StateFolder, Labelled]:
        """With the state folder that keeps its labels."""
        run_name, *rest = name.strip().rsplit("/", _LOCATOR_PARTS - 1)
        if is_locator(name):
            run, outputs = self._of(run_name)
            if output := outputs.get("/".join((run.id, *rest))):
                return run.state, output
        return output_at(name, self._state_dir)

    def _of(self, run_name: str) -> tuple[RunFolder, dict[str, Labelled | None]]:
        if run_name not in self._runs:
            with run_units(run := locate_run(run_name, self._state_dir)) as stored:
                outputs = {locator(run.id, job): labelled_of(stored, job, unit) for job, unit in stored.units}
            self._runs[run_name] = run, outputs
        return self._runs[run_name]


def output_at(name: str, state_dir: StateDir) -> tuple[StateFolder, Labelled]:
    found = find_unit(name, state_dir)
    with reading(found.run) as store:
        output = labelled_of(RunUnits(found.run, store, found.inputs, ()), found.job, found.unit)
    if output is None:
        raise InputError(f"`{name}` has no whole reply, so there is nothing to label.")
    return found.run.state, output


def record(state: StateFolder, labels: Sequence[Label]) -> Annotated:
    known = read_labels(state)
    new = [label for label in labels if _is_news(label, known.get(label.on.output_hash))]
    if new:
        add_labels(state, new)
    known |= {label.on.output_hash: label for label in new}
    campaigns = {label.on.campaign for label in labels}
    ours = [label for label in known.values() if not campaigns or label.on.campaign in campaigns]
    return Annotated(len(new), len(labels) - len(new), len(ours), sum(each.by == "model" for each in ours))


def _is_news(label: Label, earlier: Label | None) -> bool:
    if earlier is None:
        return True
    if label.by != earlier.by:
        return label.by == "person"
    return (label.passed, label.score, label.note) != (earlier.passed, earlier.score, earlier.note)


def annotate(
    locator: str,
    *,
    passed: bool | None = None,
    score: float | None = None,
    note: str = "",
    by: Labeller = "person",
    name: str = "",
    state_dir: StateDir = None,
) -> Annotated:
    """Label the output of one stored unit."""
    state, output = output_at(locator, state_dir)
    return record(state, [Label(output, passed, score, note, by, name)])


def label_at(locator: str, state_dir: StateDir = None) -> Label | None:
    """The label in force for a unit's output."""
    state, output = output_at(locator, state_dir)
    return read_labels(state).get(output.output_hash)
