"""The SQLite file that every run in a state folder shares."""

from __future__ import annotations

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from lux.core.errors import InputError, IntegrityError, LuxError, Paused
from lux.store.folder import FORMAT, StateFolder
from lux.store.locks import hold_store

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE results (key TEXT, run TEXT, attempt INTEGER, hash TEXT, body BLOB, UNIQUE (key, run));
CREATE INDEX results_by_run ON results (run, attempt);
CREATE TABLE reuses (run TEXT, key TEXT, source TEXT, PRIMARY KEY (run, key)) WITHOUT ROWID;
CREATE TABLE grades (key TEXT, hash TEXT, body BLOB, PRIMARY KEY (key, hash)) WITHOUT ROWID;
CREATE TABLE units (
    run TEXT, candidate TEXT, split TEXT, profile TEXT, case_id TEXT, repetition INTEGER,
    hash TEXT, body BLOB,
    PRIMARY KEY (run, candidate, split, profile, case_id, repetition)
) WITHOUT ROWID;
CREATE TABLE blobs (hash TEXT PRIMARY KEY, data BLOB);
CREATE TABLE candidates (run TEXT, id TEXT, hash TEXT, body BLOB, UNIQUE (run, id));
CREATE TABLE proposals (run TEXT, step TEXT, body BLOB, UNIQUE (run, step));
CREATE TABLE looks (input TEXT, look TEXT, PRIMARY KEY (input, look)) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def connect(state: StateFolder, *, create: bool = False) -> sqlite3.Connection:
    if not create and not state.database.exists():
        raise IntegrityError(f"{state.database} is missing. Restore it from a backup.")
    connection = sqlite3.connect(state.database, timeout=120, isolation_level=None, check_same_thread=False)
    try:
        if create:
            _set_up(connection, state)
        if _version(connection) > FORMAT:
            raise InputError(f"{state.database} was written by a newer lux. Upgrade lux.")
        # A result must be on the disk before the journal says so, even after a power cut.
        connection.execute("PRAGMA synchronous = FULL")
    except BaseException:
        connection.close()
        raise
    return connection


def is_set_up(state: StateFolder) -> bool:
    if not state.database.exists():
        return False
    connection = connect(state)
    try:
        return _version(connection) > 0
    finally:
        connection.close()


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _set_up(connection: sqlite3.Connection, state: StateFolder) -> None:
    with hold_store(state):
        if _version(connection) == 0:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.executescript(_SCHEMA)


def storage_error(error: Exception, state: StateFolder) -> LuxError:
    """What a failure to read or write the state folder means for the user."""
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
        return IntegrityError(f"{state.database} is damaged ({error}). Restore it from a backup.")
    if name == "SQLITE_FULL" or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return Paused("disk_full", f"The disk that holds {state.path} is full. Free some space.")
    return Paused("storage", f"Cannot use {state.path}: {error}. Check its disk's space and permissions.")


@contextmanager
def storage_errors(state: StateFolder) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise storage_error(error, state) from error
