"""Verify a journal record by record, against its budget and the store, and total its spend."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal

from lux.core.errors import IntegrityError
from lux.core.money import Price, Usage
from lux.ledger.journal import MALFORMED, JournalReader, Record
from lux.ledger.ledger import settlement, shortened
from lux.ledger.totals import Tally, Totals
from lux.store.folder import RunFolder
from lux.store.rows import Result
from lux.store.store import Store

DIMENSIONS = ("role", "model", "candidate", "split", "profile", "day")
_ENDINGS = ("settle", "refuse", "doubt")
_MOST_PROBLEMS = 100


class JournalAudit:
    """Memory stays flat, but for a byte a record."""

    def __init__(self, run: RunFolder, store: Store, by: Sequence[str], head: str | None) -> None:
        self.totals = Totals()
        self.problems: list[str] = []
        self.groups: defaultdict[tuple[str | None, ...], Tally] = defaultdict(Tally)
        self.torn = False
        self.head_at: int | None = None
        self.lines: dict[tuple[str, str], int] = {}
        """Where each decision stands, by its type and name."""
        self._run = run
        self._store = store
        self._by = by
        self._head = head
        self._was_attempt = bytearray(1)
        self._in_session = False
        self._decided: Record = {}

    def read(self) -> None:
        # Read first: a live run may store more results while the journal streams by.
        last_stored = self._store.last_attempt()
        reader = JournalReader(self._run.journal)
        try:
            for record in reader:
                self._take(record)
        except IntegrityError as error:
            self.problems.append(str(error))
        except MALFORMED:
            self.problems.append(str(reader.malformed()))
        else:
            self.torn = bool(reader.torn)
            if last_stored > reader.seq:
                self.problems.append(shortened(self._run, reader.seq, last_stored))
            if self._head and self.head_at is None:
                self._fault(
                    reader.seq, f"no record has the hash {self._head}: the journal was rewritten or shortened"
                )
        for attempt in self.totals.open.values() if self._by else ():
            self._group(attempt, {"type": "doubt"})

    def _take(self, record: Record) -> None:
        kind, line = record["type"], record["seq"]
        self._was_attempt.append(kind == "attempt")
        if record["hash"] == self._head:
            self.head_at = line
        if (kind == "begin") != (line == 1) or record.get("run", self._run.id) != self._run.id:
            self._fault(line, f"a journal opens with the one `begin` record of its run, {self._run.id}")
        if kind == "attempt":
            if not self._in_session:
                self._fault(line, "this call was started with no `session` record in force")
            if cap := self.totals.broken_cap(record):
                self._fault(line, f"this call was started beyond `budget.{cap}`")
        elif kind in _ENDINGS:
            self._check_ending(record)
        elif kind == "session":
            self._in_session = True
        elif kind == "end":
            self._check_end(record)
        elif "name" in record:
            if self.lines.setdefault((kind, record["name"]), line) != line:
                self._fault(line, f"this `{kind}` was already decided, and a decision is made once")
            if kind == "decision":
                self._decided = record["value"]["decision"]
        self.totals.apply(record)

    def _check_end(self, record: Record) -> None:
        self._in_session = False
        if not self.totals.summary().items() <= record.items():
            self._fault(record["seq"], "these totals are not those of the records before it")
        if any(record[key] != self._decided.get(key) for key in ("outcome", "winner") if key in record):
            self._fault(record["seq"], "this outcome is not that of the last decision")

    def _check_ending(self, record: Record) -> None:
        line, number = record["seq"], record["attempt"]
        if (attempt := self.totals.open.get(number)) is None:
            if not (0 < number < line and self._was_attempt[number]):
                self._fault(line, f"record {number}, which this one ends, is no attempt")
            return
        if self._by:
            self._group(attempt, record)
        if record["type"] == "settle":
            self._check_settlement(attempt, record)
        if not record.get("result") and record.get("why") != "too_long" and self._has_result(attempt):
            self._fault(line, "the store holds a result of this call, which this record leaves out")

    def _has_result(self, attempt: Record) -> bool:
        try:
            result = self._store.result(attempt["key"], self._run.id)
        except IntegrityError:
            return False  # The record that settles it reports this.
        return result is not None and result.attempt == attempt["seq"]

    def _check_settlement(self, attempt: Record, record: Record) -> None:
        line = record["seq"]
        if record["price"] and Price(*map(Decimal, record["price"])).cost(Usage(*record["usage"])) != Decimal(
            record["usd"]
        ):
            self._fault(line, "the cost is not the usage times the price")
        if record["result"] is None:
            return
        try:
            result = self._store.result(attempt["key"], self._run.id)
        except IntegrityError:
            self._fault(line, "the stored result of this call was changed")
            return
        if result is None:
            self._fault(line, "the stored result of this call is missing")
        elif not settlement(result).items() <= record.items():
            self._fault(line, "this settlement does not match its stored result")
        else:
            try:
                check_blobs(result, self._store)
            except IntegrityError:
                self._fault(line, "a file that this call left is missing or was changed")

    def _group(self, attempt: Record, ending: Record) -> None:
        key = tuple(_day(attempt["t"]) if name == "day" else attempt[name] for name in self._by)
        self.groups[key].add(attempt, ending)

    def _fault(self, line: int, what: str) -> None:
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(f"{self._run.journal}:{line}: {what}.")


def check_blobs(result: Result, store: Store) -> None:
    for hash in result.blobs:
        store.blob(hash)


def _day(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).date().isoformat()
