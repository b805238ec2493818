"""Ways to alter a run's stored data, crude and careful."""

import json
import sqlite3
from contextlib import closing

from lux.ledger.journal import Chain


def rechain(journal, edit):
    """Edit the list of records, and give them all valid numbers and hashes again."""
    records = [json.loads(line) for line in journal.read_bytes().splitlines()]
    edit(records)
    chain = Chain()
    bare = ({key: value for key, value in each.items() if key not in ("seq", "hash")} for each in records)
    journal.write_bytes(b"".join(map(chain.link, bare)))


def sql(project, statement, *values):
    with closing(sqlite3.connect(project.folder / ".lux/store.sqlite", isolation_level=None)) as connection:
        return connection.execute(statement, values).fetchall()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent.name != "locks")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
