"""A stored run's units, each with its candidate and case. Loads none of the user's code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from lux.cases.case import SPLITS
from lux.core.errors import InputError, IntegrityError, Problems, suggest
from lux.engine.running.evaluator import Job
from lux.engine.setup.inputs import Inputs
from lux.engine.setup.snapshot import read_snapshot
from lux.engine.stored.runs import first_record
from lux.store.folder import RunFolder
from lux.store.rows import Unit
from lux.store.store import Store, reading


@dataclass(frozen=True)
class RunUnits:
    run: RunFolder
    store: Store
    inputs: Inputs
    units: Sequence[tuple[Job, Unit]]
    """By candidate, then in the order of the case file."""

    def chosen(
        self, candidates: Sequence[str], splits: Sequence[str], *, test: bool
    ) -> list[tuple[Job, Unit]]:
        """An empty filter keeps everything, but for the test split unless `test` is set."""
        problems, known = Problems(), [candidate.id for candidate in self.store.candidates()]
        for id in candidates:
            if id not in known:
                problems.add(None, f"Run {self.run.id} has no candidate `{id}`. {suggest(id, known)}")
        for split in splits:
            if split not in (*SPLITS, "all"):
                problems.add(None, f"There is no split `{split}`. {suggest(split, [*SPLITS, 'all'])}")
        problems.raise_any()
        return [
            (job, unit)
            for job, unit in self.units
            if (not candidates or job.candidate.id in candidates)
            and ("all" in splits or unit.split in splits if splits else test or unit.split != "test")
        ]


@contextmanager
def run_units(run: RunFolder) -> Iterator[RunUnits]:
    if not first_record(run):
        raise InputError(f"Run {run.id} was stopped before it began, so it has no results.")
    with reading(run) as store:
        inputs = read_snapshot(run, store).inputs
        stored = list(store.units())
        candidates = {each.hash: (place, each) for place, each in enumerate(store.candidates())}
        cases = {case.id: (place, case) for place, case in enumerate(inputs.cases)}
        if any(unit.candidate not in candidates or unit.case not in cases for unit in stored):
            raise IntegrityError(f"store.sqlite: a unit of {run.id} names an unknown candidate or case.")
        stored.sort(key=lambda u: (candidates[u.candidate][0], cases[u.case][0], u.profile, u.repetition))
        units = [
            (Job(candidates[u.candidate][1], u.profile, cases[u.case][1], u.repetition), u) for u in stored
        ]
        yield RunUnits(run, store, inputs, units)
