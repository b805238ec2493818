"""What the state folder already holds toward a run, for the plan."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from lux.cases.case import Split
from lux.core.errors import LuxError
from lux.engine.campaign.findings import last_round
from lux.engine.setup.identity import behaviour
from lux.engine.setup.inputs import Inputs
from lux.engine.setup.rig import Rig
from lux.engine.setup.snapshot import Snapshot, read_snapshot
from lux.engine.stored.runs import is_eval, runs_of
from lux.ledger.journal import JournalReader
from lux.ledger.totals import Totals, replay
from lux.store.folder import RunFolder
from lux.store.rows import Unit
from lux.store.store import Store, reading
from lux.subjects.candidate import Candidate

_RUNS_COMPARED = 5


@dataclass(frozen=True)
class Paid:
    """In units."""

    likely: int = 0
    surely: int = 0
    """Leaves out what a run may never come to ask for."""


def is_decided(totals: Totals) -> bool:
    return ("decision", str(last_round(totals))) in totals.decisions


def already_paid(rig: Rig, store: Store, totals: Totals, *, reuse: bool) -> Paid:
    inputs = rig.inputs

    def stored(candidate: Candidate, split: Split) -> int:
        return sum(
            store.find_result(driver.key(candidate, case, repetition), reuse=reuse) is not None
            for driver in rig.drivers.values()
            for case in inputs.split(split)
            for repetition in range(1, inputs.repetitions(split) + 1)
        )

    own = [unit for unit in store.units() if unit.source]
    if is_decided(totals):
        return Paid(len(own), len(own))
    # What earlier rounds searched takes nothing off this round's work.
    round = last_round(totals)
    surely = _searched([unit for unit in own if unit.round == round], inputs)
    surely += sum(stored(candidate, inputs.ranking_split) for candidate in inputs.written)
    surely += stored(inputs.baseline, "test") if inputs.variants or rig.stages else 0
    return Paid(surely + max((stored(variant, "test") for variant in inputs.variants), default=0), surely)


def repeated_search(rig: Rig, parts: Mapping[str, str], run: RunFolder) -> int:
    """The units of an earlier run's search that this one will repeat, as when only a variant was added."""
    others = [other for other in runs_of(run.state, rig.inputs.spec.id) if not is_eval(other)]
    for other in reversed(others[-_RUNS_COMPARED:]):
        # Damage to another run is for its own audit to report.
        with suppress(LuxError, OSError), reading(other) as store:
            snapshot = read_snapshot(other, store)
            if not _searches_alike(snapshot, rig.inputs, parts):
                continue
            search = replay(JournalReader(other.journal)).decisions.get(("search", "0"))
            # A search that the budget ended takes another course once there are other things to pay for.
            if search and search["stop_reason"] != "budget":
                units = [unit for unit in store.units() if unit.source and unit.round == 0]
                return _searched(units, snapshot.inputs)
    return 0


def _searches_alike(snapshot: Snapshot, now: Inputs, parts: Mapping[str, str]) -> bool:
    def facts(inputs: Inputs) -> object:
        cases = [(c.id, c.prompt, c.fields, c.expected) for c in inputs.split("train")]
        return behaviour(inputs.spec), inputs.spec.budget, inputs.baseline.hash, cases

    return snapshot.live_parts == parts and facts(snapshot.inputs) == facts(now)


def _searched(units: list[Unit], inputs: Inputs) -> int:
    written = {candidate.hash for candidate in inputs.written}
    return sum(unit.split == "train" or unit.candidate not in written for unit in units)
