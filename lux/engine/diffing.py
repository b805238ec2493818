"""`lux diff`: a run's winner against its baseline."""

from __future__ import annotations

from dataclasses import dataclass

from lux.core.errors import InputError, suggest
from lux.engine.findings import last_round
from lux.engine.snapshot import read_snapshot
from lux.ledger.journal import JournalReader
from lux.ledger.totals import Totals, replay
from lux.store.folder import RunFolder
from lux.store.store import reading
from lux.subjects.diff import patch


@dataclass(frozen=True)
class DiffResult:
    run: str
    candidate: str | None
    """None if no candidate is eligible."""
    files: tuple[str, ...]
    patch: str
    """Its paths start from the campaign's folder."""


def diff(run: RunFolder, candidate: str | None = None) -> DiffResult:
    with reading(run) as store:
        inputs = read_snapshot(run, store).inputs
        candidates = {each.id: each for each in store.candidates()}
    if candidate is None and inputs.scope:
        candidate = inputs.scope.candidate
    if (id := candidate or _winner(run, replay(JournalReader(run.journal)))) is None:
        return DiffResult(run.id, None, (), "")
    if id not in candidates:
        raise InputError(f"Run {run.id} has no candidate `{id}`. {suggest(id, candidates)}")
    old, new = inputs.baseline, candidates[id]
    changed = sorted(p for p in {*old.contents, *new.contents} if old.contents.get(p) != new.contents.get(p))
    return DiffResult(run.id, id, tuple(changed), patch(old, new, inputs.subject.root))


def _winner(run: RunFolder, totals: Totals) -> str | None:
    if (recorded := totals.decisions.get(("decision", str(last_round(totals))))) is None:
        raise InputError(
            f"Run {run.id} has no decision yet. Finish it with `lux resume`, or give `--candidate`."
        )
    winner: str | None = recorded["decision"]["winner"]
    return winner
