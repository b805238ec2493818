"""`lux gc`: drop runs and free space. A kill at any point leaves each run whole or dropped."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lux.core.atomic import sync_folder
from lux.core.errors import InputError, Problems, RunBusy, suggest
from lux.core.files import is_real_folder, remove
from lux.engine.stored.runs import last_used
from lux.store.database import connect, is_set_up, storage_errors
from lux.store.folder import RunFolder, StateFolder
from lux.store.locks import hold_store, is_live
from lux.store.sweep import Swept, stored_runs, sweep

# What a kill leaves of an atomic write. The state folder may hold the user's own files too.
_SCRATCH = (".format.*.tmp", "..gitignore.*.tmp", "runs/*/.*.tmp")
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True)
class GcResult:
    state_dir: Path
    dry_run: bool
    dropped: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    removed: Swept = Swept()  # noqa: RUF009
    bytes_freed: int = 0
    """An estimate in a dry run."""


def collect(
    state: StateFolder,
    drop: Sequence[str] = (),
    older_than: float | None = None,
    *,
    among: Sequence[RunFolder] | None = None,
    dry_run: bool = False,
) -> GcResult:
    """Drop the runs named, and those (`among` these, if given) last used over `older_than` seconds ago."""
    with storage_errors(state):
        if not (state.path / "format").exists():
            _chosen(state, drop, set())
            return GcResult(state.path, dry_run)
        with hold_store(state):
            _refuse_beside_a_live_run(state)
            if not state.runs() and not is_set_up(state):
                _chosen(state, drop, set())
                return GcResult(state.path, dry_run)
            with closing(connect(state)) as connection:
                old = _unused_for(older_than, state.runs() if among is None else among)
                chosen = _chosen(state, [*drop, *old], stored_runs(connection))
                return _collect(state, connection, chosen, dry_run)


def _refuse_beside_a_live_run(state: StateFolder) -> None:
    # By its lock, as a run that is starting has no journal yet. One that starts later waits for the store.
    for lock in sorted(state.store_lock.parent.iterdir()):
        if not lock.name.startswith(".") and is_live(state.run(lock.name)):
            raise RunBusy(f"Run {lock.name} is going on in {state.path}. Wait for it, or stop it first.")


def _unused_for(seconds: float | None, runs: Sequence[RunFolder]) -> list[str]:
    if seconds is None:
        return []
    since = time.time() - seconds
    return [run.id for run in runs if max(last_used(run), run.journal.stat().st_mtime) < since]


def _chosen(state: StateFolder, names: Sequence[str], stored: set[str]) -> list[RunFolder]:
    """A run whose folder was deleted by hand is dropped only by name: it may yet be restored."""
    known, problems = sorted({run.id for run in state.runs()} | stored), Problems()
    ids = {Path(name).name if Path(name).resolve().parent == state.path / "runs" else name for name in names}
    gone = {run.id for run in _dropped(state)}
    for id in sorted(ids.difference(known, gone)):
        problems.add(None, f"There is no run `{id}` in {state.path}. {suggest(id, known)}")
    problems.raise_any()
    return [state.run(id) for id in sorted(ids - gone)]


def _dropped(state: StateFolder) -> list[RunFolder]:
    runs = (RunFolder(marker.parent) for marker in state.path.glob("runs/*/dropped"))
    return [run for run in runs if not run.journal.exists()]


def _collect(
    state: StateFolder, connection: sqlite3.Connection, chosen: Sequence[RunFolder], dry_run: bool
) -> GcResult:
    gone = [*chosen, *_dropped(state)]
    kept = tuple(run.id for run in state.runs() if run not in chosen)
    files = {file for run in gone for file in run.path.glob("*")}
    files.update(file for pattern in _SCRATCH for file in state.path.glob(pattern))
    freed, pages = sum(map(_size, files)), _pragma(connection, "page_count")
    connection.execute("BEGIN IMMEDIATE")
    removed = sweep(connection, [run.id for run in gone])
    free_pages = _pragma(connection, "freelist_count")
    if dry_run:
        connection.rollback()
    else:
        # The journals go before the rows do, so that no run is ever listed without its evidence.
        for run in chosen:
            _mark_dropped(run)
        connection.commit()
        _remove(files, gone)
        if free_pages or removed != Swept():
            connection.execute("VACUUM")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        free_pages = max(pages - _pragma(connection, "page_count"), 0)
    freed += free_pages * _pragma(connection, "page_size")
    return GcResult(state.path, dry_run, tuple(run.id for run in chosen), kept, removed, freed)


def _mark_dropped(run: RunFolder) -> None:
    if run.journal.exists():
        run.journal.replace(run.dropped)
    else:
        run.path.mkdir(parents=True, exist_ok=True)
        run.dropped.touch()
    sync_folder(run.path)


def _remove(files: set[Path], gone: Sequence[RunFolder]) -> None:
    for file in files.difference(run.dropped for run in gone):
        remove(file)
    for run in gone:
        run.dropped.write_bytes(b"")


def _size(path: Path) -> int:
    """Links are not followed: an agent may have left one to anywhere in a kept workspace."""
    if not is_real_folder(path):
        return path.lstat().st_size
    return sum(Path(folder, name).lstat().st_size for folder, _, names in os.walk(path) for name in names)


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])


def seconds_in(age: str) -> float:
    number, unit = age.strip()[:-1], age.strip()[-1:]
    if unit not in _UNITS or not number.replace(".", "", 1).isdecimal():
        raise InputError(f"`{age}` is not an age. Write a number and a unit, such as `30d`, `12h` or `2w`.")
    return float(number) * _UNITS[unit]
