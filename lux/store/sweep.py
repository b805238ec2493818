"""Remove from the store what only dropped runs need."""

from __future__ import annotations

import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import orjson

from lux.core.errors import IntegrityError
from lux.store.rows import Result, Unit

_DROPPED = "run IN (SELECT value FROM json_each(:dropped))"
# A test reply outlives its run. Otherwise dropping a run would buy a second draw that counts as no new look.
_UNITS_TO_GO = f"{_DROPPED} AND split != 'test'"


@dataclass(frozen=True)
class Swept:
    results: int = 0
    grades: int = 0
    blobs: int = 0


def stored_runs(connection: sqlite3.Connection) -> set[str]:
    return {row[0] for row in connection.execute("SELECT run FROM candidates UNION SELECT run FROM results")}


def sweep(connection: sqlite3.Connection, dropped: Collection[str]) -> Swept:
    """Within the caller's transaction. Only what a dropped run names, and nothing else names, is removed."""
    if not dropped:
        return Swept()
    rows = _Rows(connection, dropped)
    blobs = set(rows.blobs(_DROPPED))
    grades = {grade for unit in rows.units(_UNITS_TO_GO) for grade in unit.grades if grade}
    rows.execute(f"DELETE FROM units WHERE {_UNITS_TO_GO}")
    for table in ("reuses", "candidates", "proposals"):
        rows.execute(f"DELETE FROM {table} WHERE {_DROPPED}")
    results = set(rows.execute(f"SELECT key, run FROM results WHERE {_DROPPED}"))
    results.difference_update(rows.execute("SELECT key, source FROM reuses"))
    for unit in rows.units("true") if results or grades else ():
        results.discard((unit.key, unit.source))
        grades.difference_update(unit.grades)
    connection.executemany("DELETE FROM results WHERE key = ? AND run = ?", results)
    connection.executemany("DELETE FROM grades WHERE key = ? AND hash = ?", grades)
    blobs.difference_update(rows.blobs("true") if blobs else ())
    connection.executemany("DELETE FROM blobs WHERE hash = ?", ((hash,) for hash in blobs))
    return Swept(len(results), len(grades), len(blobs))


@dataclass(frozen=True)
class _Rows:
    connection: sqlite3.Connection
    dropped: Collection[str]

    def execute(self, statement: str) -> sqlite3.Cursor:
        return self.connection.execute(statement, {"dropped": orjson.dumps(list(self.dropped)).decode()})

    def units(self, where: str) -> Iterator[Unit]:
        columns = "run, hash, body, candidate, split, profile, case_id, repetition"
        for row in self.execute(f"SELECT {columns} FROM units WHERE {where}"):
            try:
                yield Unit.decode(row[3:], row[1], row[2])
            except IntegrityError:
                self._damaged(row[0], "unit")

    def blobs(self, where: str) -> Iterator[str]:
        """The blobs that these candidates and results name."""
        for run, body in self.execute(f"SELECT run, body FROM candidates WHERE {where}"):
            try:
                data = orjson.loads(body)
                yield from (*data["files"].values(), *data["binaries"].values())
            except (ValueError, LookupError, TypeError, AttributeError):
                self._damaged(run, "candidate")
        for row in self.execute(f"SELECT key, run, attempt, hash, body FROM results WHERE {where}"):
            try:
                yield from Result.decode(*row).blobs
            except IntegrityError:
                self._damaged(row[1], "result")

    def _damaged(self, run: str, kind: str) -> None:
        if run not in self.dropped:
            raise IntegrityError(
                f"store.sqlite: a {kind} of {run} is damaged, so there is no telling what that run needs. "
                "Restore the state folder from a backup, or drop that run too."
            )
