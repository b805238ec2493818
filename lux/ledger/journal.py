"""The hash-chained journal on disk. `docs/journal.md` gives the format."""

from __future__ import annotations

import os
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson

from lux.core.atomic import sync_folder, write_atomically
from lux.core.errors import InputError, IntegrityError

FORMAT = 1
GENESIS = "0" * 64
_HASH_KEY = b',"hash":"'
_TAIL = len(_HASH_KEY) + 64 + len(b'"}\n')

Record = dict[str, Any]
# What a record raises in use when its hash is right and its fields are not.
MALFORMED = (LookupError, TypeError, ValueError, ArithmeticError, AttributeError)


class Chain:
    """Numbers records, and binds each to the one before."""

    def __init__(self) -> None:
        self.seq = 0
        self.head = GENESIS

    def link(self, record: Record) -> bytes:
        """The line for `record`, which gets its number and hash."""
        self.seq += 1
        body = orjson.dumps({"seq": self.seq, **record})[:-1]
        self.head = sha256(self.head.encode() + body).hexdigest()
        record["seq"], record["hash"] = self.seq, self.head
        return b'%b%b%b"}\n' % (body, _HASH_KEY, self.head.encode())


class JournalReader(Chain):
    """Streams a journal, verifying the chain. A last line with no line ending is torn, and left out."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.torn = b""

    def __iter__(self) -> Iterator[Record]:
        head = GENESIS.encode()
        with self.path.open("rb") as file:
            for line in file:
                if line[-1] != 10:
                    self.torn = line
                    return
                head = sha256(head + line[:-_TAIL]).hexdigest().encode()
                record = _parse(line)
                if record.get("seq") != self.seq + 1 or line[-_TAIL:] != b'%b%b"}\n' % (_HASH_KEY, head):
                    raise self._damage(record)
                if not self.seq and record.get("format", FORMAT) != FORMAT:
                    raise InputError(f"{self.path} was written by a newer lux. Upgrade lux.")
                self.seq += 1
                self.head = record["hash"]
                yield record

    def malformed(self) -> IntegrityError:
        return IntegrityError(
            f"{self.path}:{self.seq}: a field of this record is missing or of the wrong kind. "
            "Restore the journal from a backup."
        )

    def _damage(self, record: Record) -> IntegrityError:
        line = self.seq + 1
        if "seq" not in record:
            what = "this line is not a record"
        elif record["seq"] != line:
            what = f"expected record {line} but found {record['seq']}: a record was dropped, added or moved"
        else:
            what = "this record does not match its hash: it was changed"
        return IntegrityError(f"{self.path}:{line}: {what}. Restore the journal from a backup.")


def last_record(path: Path) -> Record:
    """A short last record, checked against the one before it; empty if it is long, torn or damaged."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4096))
        lines = file.readlines()
    if len(lines) < 2:
        return {}
    record = _parse(lines[-1])
    expected = sha256(lines[-2][-67:-3] + lines[-1][:-_TAIL]).hexdigest()
    return record if record.get("hash") == expected else {}


def _parse(line: bytes) -> Record:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        return {}
    return record if isinstance(record, dict) else {}


class JournalFile:
    """Appends to a journal. The caller holds the run's lock."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        sync_folder(path.parent)
        sync_folder(path.parent.parent)

    def set_aside(self, torn: bytes, after_seq: int) -> None:
        write_atomically(self._path.with_name(f"torn-after-{after_seq}.txt"), torn)
        os.ftruncate(self._descriptor, os.fstat(self._descriptor).st_size - len(torn))
        os.fsync(self._descriptor)

    def append(self, lines: bytes) -> None:
        """Returns once the lines are on the disk."""
        rest = memoryview(lines)
        while rest:
            rest = rest[os.write(self._descriptor, rest) :]
        os.fsync(self._descriptor)

    def close(self) -> None:
        os.close(self._descriptor)
