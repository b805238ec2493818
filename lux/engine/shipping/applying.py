"""`lux apply`: write a run's winner to the user's files, and take it back."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from lux.core.errors import InputError, Location, Problem
from lux.engine.shipping.applied import Applied, Records, hold_records
from lux.engine.shipping.diffing import Choice, choose
from lux.store.folder import RunFolder, StateFolder
from lux.subjects.apply_plan import FileChange, changes, differences, read_saved, shown
from lux.subjects.candidate import BASELINE

Outcome = Literal["applied", "already_applied", "nothing_to_apply", "undone"]


@dataclass(frozen=True)
class AppliedFile:
    path: Path
    change: str
    """`added`, `changed` or `removed`."""


@dataclass(frozen=True)
class ApplyResult:
    run: str
    run_dir: Path
    candidate: str | None
    outcome: Outcome
    dry_run: bool
    files: tuple[AppliedFile, ...] = ()
    notices: tuple[str, ...] = ()


def apply(run: RunFolder, candidate: str | None = None, *, dry_run: bool = False) -> ApplyResult:
    choice = choose(run, candidate)
    old, new = choice.inputs.baseline, choice.candidate
    if candidate is None and choice.inputs.scope:
        raise InputError(f"{run.id} is an evaluation, so it has no winner. Give `--candidate`.")
    with _holding(run.state, dry_run) as records:
        notices = tuple(notice for _, notice in _recover(records, dry_run))
        if new is None or (new.id == BASELINE and candidate is None):
            why = _why_nothing(choice)
            return ApplyResult(
                run.id, run.path, new.id if new else None, "nothing_to_apply", dry_run, (), (*notices, why)
            )
        if edits := list(differences(choice.root, old, new)):
            if not any(differences(choice.root, new, old)):
                return ApplyResult(run.id, run.path, new.id, "already_applied", dry_run, (), notices)
            raise _refusal(records, choice, edits, run)
        applied = Applied(
            choice.inputs.spec.id, run.id, new.id, choice.root, tuple(changes(choice.root, old, new))
        )
        if not applied.changes:
            return ApplyResult(run.id, run.path, new.id, "already_applied", dry_run, (), notices)
        if not dry_run:
            records.apply(applied)
    if new.id != choice.winner:
        notices += (f"`{new.id}` is not this run's winner: no gain was confirmed for it.",)
    return ApplyResult(
        run.id, run.path, new.id, "applied", dry_run, _files(applied.root, applied.changes), notices
    )


def undo(state: StateFolder, campaign: str | None, run: str | None, *, dry_run: bool = False) -> ApplyResult:
    """Take back the latest apply of a campaign, or of one run."""

    def is_ours(applied: Applied) -> bool:
        return applied.run == run if run else applied.campaign == campaign

    with _holding(state, dry_run) as records:
        for applied, notice in _recover(records, dry_run):
            if is_ours(applied):
                return replace(_undone(state, applied, dry_run), notices=(notice,))
        if (latest := next((each for each in records.done() if is_ours(each[1])), None)) is None:
            raise InputError(f"Nothing of `{run or campaign}` is applied, so there is nothing to undo.")
        path, applied = latest
        _refuse_later_edits(applied)
        if not dry_run:
            records.swap("recover" if _is_back(applied) else "undo", path, applied)
    return _undone(state, applied, dry_run)


@contextmanager
def _holding(state: StateFolder, dry_run: bool) -> Iterator[Records]:
    try:
        with hold_records(state, writable=not dry_run) as records:
            yield records
    except OSError as error:
        raise InputError(f"{error.filename or state.path}: {error.strerror}. No file was changed.") from None


def _recover(records: Records, dry_run: bool) -> list[tuple[Applied, str]]:
    """Take back what a power cut left half written."""
    found = records.cut_short()
    for path, applied in found:
        if dry_run:
            raise InputError(
                f"Writing `{applied.candidate}` was cut short. `lux apply --undo` takes it back."
            )
        records.swap("recover", path, applied)
    return [
        (each, f"Writing `{each.candidate}` had been cut short, and was taken back.") for _, each in found
    ]


def _why_nothing(choice: Choice) -> str:
    why = "The run kept the baseline." if choice.candidate else "No candidate is eligible."
    return why + f" `--candidate {choice.finalist}` takes its finalist anyway." * bool(choice.finalist)


def _refusal(
    records: Records, choice: Choice, edits: Iterable[tuple[str, str]], run: RunFolder
) -> InputError:
    root, ref = choice.root, choice.inputs.spec.subject.ref
    since, advice = "the run", "Put the files back as they were, or use `lux run` to tune them as they are."
    if ref:
        since, advice = f"`{ref}`, which the run began from", f"Check out `{ref}` first."
    latest = next((applied for _, applied in records.done() if applied.root == root), None)
    if latest and latest.run == run.id and all(_holds(root, change, "after") for change in latest.changes):
        advice = f"`{latest.candidate}` is applied: `lux apply --undo` takes it back."
    problems = (Problem(Location(shown(root / path)), f"It was {how} since {since}.") for path, how in edits)
    return InputError(*problems, f"Nothing was written. {advice}")


def _holds(root: Path, change: FileChange, side: Literal["before", "after"]) -> bool:
    present, wanted = read_saved(root / change.path), getattr(change, side)
    return bool((present and present.data) == (wanted and wanted.data))


def _is_back(applied: Applied) -> bool:
    """Whether the user has put some of the files back already, as with `git restore`."""
    return not all(_holds(applied.root, change, "after") for change in applied.changes)


def _refuse_later_edits(applied: Applied) -> None:
    root = applied.root
    if edited := [c for c in applied.changes if not (_holds(root, c, "after") or _holds(root, c, "before"))]:
        raise InputError(
            *(Problem(Location(shown(root / c.path)), "It was edited since `lux apply`.") for c in edited),
            "Nothing was undone, as those edits would be lost. Take them out first.",
        )


def _undone(state: StateFolder, applied: Applied, dry_run: bool) -> ApplyResult:
    back = (FileChange(change.path, change.after, change.before) for change in applied.changes)
    return ApplyResult(
        applied.run,
        state.run(applied.run).path,
        applied.candidate,
        "undone",
        dry_run,
        _files(applied.root, back),
    )


def _files(root: Path, changed: Iterable[FileChange]) -> tuple[AppliedFile, ...]:
    return tuple(AppliedFile(root / change.path, change.kind) for change in changed)
