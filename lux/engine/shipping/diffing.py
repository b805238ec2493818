"""`lux diff`: a run's winner against its baseline."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from lux.core.errors import InputError, suggest
from lux.core.git import repository_of
from lux.engine.campaign.findings import last_round
from lux.engine.setup.inputs import Inputs
from lux.engine.setup.snapshot import read_snapshot
from lux.engine.stored.runs import first_record
from lux.ledger.journal import JournalReader
from lux.ledger.totals import replay
from lux.store.folder import RunFolder
from lux.store.store import reading
from lux.subjects.apply_plan import changes, differences, shown
from lux.subjects.candidate import Candidate
from lux.subjects.diff import patch, patch_of
from lux.subjects.snapshot import real_path


@dataclass(frozen=True)
class Choice:
    """The candidate that `diff` and `apply` act on."""

    inputs: Inputs
    candidate: Candidate | None
    """None if no candidate is eligible."""
    winner: str | None
    finalist: str | None

    @property
    def root(self) -> Path:
        return real_path(real_path(self.inputs.folder) / self.inputs.subject.root)


@dataclass(frozen=True)
class DiffResult:
    run: str
    candidate: str | None
    """None if no candidate is eligible."""
    files: tuple[str, ...] = ()
    """From the subject's root."""
    patch: str = ""
    """Of the files as they are saved, line endings and all."""
    base: Path | None = None
    """Where its paths start: the top of the repository, or outside one the present folder."""
    notices: tuple[str, ...] = ()
    readable: str = field(default="", repr=False, metadata={"json": False})
    """The same change as plain text, however the files are saved."""


def choose(run: RunFolder, candidate: str | None) -> Choice:
    if not first_record(run):
        raise InputError(f"Run {run.id} was stopped before it began. Use `lux run` with its campaign.")
    with reading(run) as store:
        inputs = read_snapshot(run, store).inputs
        candidates = {each.id: each for each in store.candidates()}
    totals = replay(JournalReader(run.journal))
    decision = totals.decisions.get(("decision", str(last_round(totals))), {}).get("decision", {})
    if not (candidate or decision or inputs.scope):
        raise InputError(
            f"Run {run.id} has no decision yet. Finish it with `lux resume`, or give `--candidate`."
        )
    id = candidate or (inputs.scope.candidate if inputs.scope else decision["winner"])
    if id is not None and id not in candidates:
        raise InputError(f"Run {run.id} has no candidate `{id}`. {suggest(id, candidates)}")
    return Choice(inputs, candidates[id] if id else None, decision.get("winner"), decision.get("finalist"))


def diff(run: RunFolder, candidate: str | None = None) -> DiffResult:
    choice = choose(run, candidate)
    old, new, root = choice.inputs.baseline, choice.candidate, choice.root
    if new is None:
        return DiffResult(run.id, None)
    paths = sorted(p for p in {*old.contents, *new.contents} if old.contents.get(p) != new.contents.get(p))
    base, notices = _base(root, [root / path for path in paths])
    prefix = os.path.relpath(root, base)
    readable = patch(old, new, prefix)
    try:
        exact = patch_of(changes(root, old, new), prefix, binaries={*old.binaries, *new.binaries})
    except InputError as error:
        exact = readable
        notices.append(f"`git apply` cannot take this patch yet. {error}")
    if edited := [shown(root / path) for path, _ in differences(root, old, new) if path in paths]:
        notices.append(
            f"The patch starts from the run's baseline, and these now differ: {', '.join(edited)}."
        )
    return DiffResult(run.id, new.id, tuple(paths), exact, base, tuple(notices), readable)


def _base(root: Path, files: list[Path]) -> tuple[Path, list[str]]:
    """Git reads a patch's paths from the repository's top, and skips those outside the present folder."""
    here = real_path(Path.cwd())
    if all(file.is_relative_to(here) for file in files):
        return repository_of(here) or here, []
    base = repository_of(root) or Path(os.path.commonpath([here, root]))
    command = f"git -C {shlex.quote(shown(base))} apply"
    return base, [f"The subject is outside this folder, where git would skip it. Pipe this to `{command}`."]
