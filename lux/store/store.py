"""One run's view of the store. Writes are queued, and the ledger commits them ahead of the journal."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace

import orjson

from lux.core.errors import IntegrityError
from lux.core.hashing import digest_bytes
from lux.store.database import connect, storage_errors
from lux.store.folder import RunFolder
from lux.store.rows import Result, Unit, check_seal, seal
from lux.subjects.candidate import Candidate

_RESULT = "SELECT key, run, attempt, hash, body FROM results"
_REUSED = (
    "SELECT results.key, results.run, attempt, hash, body FROM reuses "
    "JOIN results ON results.key = reuses.key AND results.run = reuses.source WHERE reuses.run = ?"
)


@dataclass
class Batch:
    """Writes that reach the disk together. Until they do, reads find them here."""

    rows: defaultdict[str, list[tuple[object, ...]]] = field(default_factory=lambda: defaultdict(list))
    results: dict[str, Result] = field(default_factory=dict)
    grades: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    blobs: dict[str, bytes] = field(default_factory=dict)


class Store:
    def __init__(self, run: RunFolder, *, writable: bool = False) -> None:
        self.run = run.id
        self.folder = run.path
        self._writer = connect(run.state, create=True) if writable else None
        self._reader = connect(run.state)
        self._open = Batch()
        self._committing = Batch()
        self._reading_blob = threading.Lock()

    def close(self) -> None:
        self._reader.close()
        if self._writer:
            self._writer.close()

    def take_batch(self) -> Batch:
        """The batch before this one must have been committed."""
        self._committing, self._open = self._open, Batch()
        return self._committing

    def commit(self, batch: Batch) -> None:
        """Blocks, and may run on another thread."""
        assert self._writer is not None
        if not batch.rows:
            return
        with self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            for statement, rows in batch.rows.items():
                self._writer.executemany(statement, rows)

    def _queue(self, statement: str, *row: object) -> None:
        self._open.rows[statement].append(row)

    def result(self, key: str, run: str) -> Result | None:
        waiting = self._open.results.get(key) or self._committing.results.get(key)
        if waiting and waiting.run == run:
            return waiting
        row = self._reader.execute(f"{_RESULT} WHERE key = ? AND run = ?", (key, run)).fetchone()
        return row and Result.decode(*row)

    def find_result(self, key: str, *, reuse: bool) -> tuple[Result, bool] | None:
        """The result that this run has used for `key`, else the newest; and whether it has used it."""
        if waiting := self._open.results.get(key) or self._committing.results.get(key):
            return waiting, True
        rows = self._reader.execute(f"{_RESULT} WHERE key = ? ORDER BY rowid DESC", (key,)).fetchall()
        if not rows:
            return None
        own = next((row for row in rows if row[1] == self.run), None)
        if used := own or self._reader.execute(f"{_REUSED} AND reuses.key = ?", (self.run, key)).fetchone():
            return Result.decode(*used), True
        return (Result.decode(*rows[0]), False) if reuse else None

    def add_result(self, result: Result) -> Result:
        body = result.encode()
        names = (result.key, result.run, result.attempt)
        result = self._open.results[result.key] = replace(result, hash=seal(body, *names))
        self._queue("INSERT INTO results VALUES (?, ?, ?, ?, ?)", *names, result.hash, body)
        return result

    def add_reuse(self, result: Result) -> None:
        """Pin another run's result, so that this run keeps it even if a newer one appears."""
        self._open.results[result.key] = result
        self._queue("INSERT OR IGNORE INTO reuses VALUES (?, ?, ?)", self.run, result.key, result.run)

    def reused_results(self) -> Iterator[Result]:
        return (Result.decode(*row) for row in self._reader.execute(_REUSED, (self.run,)))

    def last_attempt(self) -> int:
        """The latest of this run's attempts that has a result."""
        query = "SELECT max(attempt) FROM results WHERE run = ?"
        return self._reader.execute(query, (self.run,)).fetchone()[0] or 0

    def grade(self, key: str, hash: str | None = None) -> tuple[str, bytes] | None:
        """A grade's hash and body."""
        waiting = self._open.grades.get(key) or self._committing.grades.get(key)
        if waiting and hash in (None, waiting[0]):
            return waiting
        query = "SELECT hash, body FROM grades WHERE key = ? AND hash = coalesce(?, hash)"
        if row := self._reader.execute(query, (key, hash)).fetchone():
            check_seal(row[0], row[1], "grade", key)
            return row[0], row[1]
        return None

    def add_grade(self, key: str, body: bytes) -> str:
        hash = seal(body, key)
        self._open.grades[key] = hash, body
        self._queue("INSERT OR IGNORE INTO grades VALUES (?, ?, ?)", key, hash, body)
        return hash

    def units(self) -> Iterator[Unit]:
        query = "SELECT candidate, split, profile, case_id, repetition, hash, body FROM units WHERE run = ?"
        return (Unit.decode(row[:5], row[5], row[6]) for row in self._reader.execute(query, (self.run,)))

    def add_unit(self, unit: Unit) -> None:
        body = unit.encode()
        statement = "INSERT OR REPLACE INTO units VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._queue(statement, self.run, *unit.names, seal(body, *unit.names), body)

    def candidates(self) -> list[Candidate]:
        """In the order in which they were first stored."""
        query = "SELECT id, hash, body FROM candidates WHERE run = ? ORDER BY rowid"
        return [self._candidate(*row) for row in self._reader.execute(query, (self.run,)).fetchall()]

    def _candidate(self, id: str, hash: str, body: bytes) -> Candidate:
        try:
            data = orjson.loads(body)
            files = {path: self._blob(name).decode() for path, name in data["files"].items()}
            binaries = {path: self._blob(name) for path, name in data["binaries"].items()}
            candidate = Candidate(id, files, binaries, frozenset(data["executables"]), data["parent"])
        except (ValueError, LookupError, TypeError, AttributeError):
            candidate = None
        if candidate is None or candidate.hash != hash:
            raise IntegrityError(f"store.sqlite: the files of candidate `{id}` do not match its hash.")
        return candidate

    def _blob(self, hash: str) -> bytes:
        return bytes(self._reader.execute("SELECT data FROM blobs WHERE hash = ?", (hash,)).fetchone()[0])

    def blob(self, hash: str) -> bytes:
        for batch in (self._open, self._committing):
            if hash in batch.blobs:
                return batch.blobs[hash]
        with self._reading_blob:  # Slow assertions ask from threads.
            row = self._reader.execute("SELECT data FROM blobs WHERE hash = ?", (hash,)).fetchone()
        if row is None or not isinstance(row[0], bytes) or digest_bytes(row[0]) != hash:
            raise IntegrityError(f"store.sqlite: the stored file {hash} is missing or was changed.")
        return row[0]

    def add_blob(self, data: bytes) -> str:
        if (hash := digest_bytes(data)) not in self._open.blobs:
            self._open.blobs[hash] = data
            self._queue("INSERT OR IGNORE INTO blobs VALUES (?, ?)", hash, data)
        return hash

    def add_candidate(self, candidate: Candidate) -> None:
        names = {path: digest_bytes(data) for path, data in candidate.contents.items()}
        for path, data in candidate.contents.items():
            self._queue("INSERT OR IGNORE INTO blobs VALUES (?, ?)", names[path], data)
        body = {
            "files": {path: names[path] for path in candidate.files},
            "binaries": {path: names[path] for path in candidate.binaries},
            "executables": sorted(candidate.executables),
            "parent": candidate.parent,
        }
        statement = "INSERT OR IGNORE INTO candidates VALUES (?, ?, ?, ?)"
        self._queue(statement, self.run, candidate.id, candidate.hash, orjson.dumps(body))

    def proposals(self) -> list[bytes]:
        query = "SELECT body FROM proposals WHERE run = ? ORDER BY rowid"
        return [row[0] for row in self._reader.execute(query, (self.run,))]

    def add_proposal(self, step: str, body: bytes) -> None:
        statement = "INSERT INTO proposals VALUES (?, ?, ?) ON CONFLICT (run, step) DO UPDATE SET body = ?3"
        self._queue(statement, self.run, step, body)

    def looks(self, inputs: Iterable[str]) -> set[str]:
        """The looks that any run has taken at any of these test inputs."""
        query = "SELECT DISTINCT look FROM looks WHERE input IN (SELECT value FROM json_each(?))"
        return {row[0] for row in self._reader.execute(query, (orjson.dumps(list(inputs)).decode(),))}

    def add_look(self, look: str, inputs: Iterable[str]) -> None:
        for input in inputs:
            self._queue("INSERT OR IGNORE INTO looks VALUES (?, ?)", input, look)


@contextmanager
def reading(run: RunFolder) -> Iterator[Store]:
    with storage_errors(run.state), closing(Store(run)) as store:
        yield store
