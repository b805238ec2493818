import asyncio

import pytest

from lux.core.errors import InputError, IntegrityError, Paused
from lux.ledger.journal import Chain, JournalReader, last_record
from lux.ledger.ledger import Ledger
from lux.ledger.totals import replay
from lux.store.folder import StateFolder
from lux.store.store import Store


def written(path, *records):
    path.write_bytes(b"".join(map(Chain().link, records)))
    return path


@pytest.fixture
def journal(tmp_path):
    return written(tmp_path / "j", *({"type": "tick", "t": t, "note": "é\n\u2028"} for t in range(3)))


def test_a_change_to_any_byte_but_the_last_is_found_at_its_line(journal):
    data = journal.read_bytes()
    for at in range(len(data) - 1):
        journal.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        line = data[:at].count(b"\n") + 1
        with pytest.raises(IntegrityError, match=f"j:{line}: "):
            list(JournalReader(journal))


def test_a_cut_at_any_byte_leaves_the_whole_records(journal):
    data = journal.read_bytes()
    for at in range(len(data) + 1):
        journal.write_bytes(data[:at])
        reader = JournalReader(journal)
        assert [record["t"] for record in reader] == list(range(data[:at].count(b"\n")))
        assert reader.torn == data[:at].rpartition(b"\n")[2]
        assert last_record(journal).get("seq") == (reader.seq if reader.seq > 1 and not reader.torn else None)


def test_a_newer_format_is_refused(tmp_path):
    with pytest.raises(InputError, match="newer lux"):
        list(JournalReader(written(tmp_path / "j", {"type": "begin", "t": 0, "format": 2})))


def test_a_record_with_a_valid_hash_and_wrong_fields_is_damage(tmp_path):
    with pytest.raises(IntegrityError, match="j:2: a field"):
        replay(JournalReader(written(tmp_path / "j", {"type": "tick", "t": 0}, {"type": "attempt", "t": 0})))


def test_running_time_leaves_out_the_time_between_sessions(tmp_path):
    moments = [("session", 0), ("tick", 1500), ("session", 90_000), ("tick", 90_250)]
    journal = written(tmp_path / "j", *({"type": kind, "t": t, "budget": {}} for kind, t in moments))
    assert replay(JournalReader(journal)).seconds_at(90_500) == 2


def test_any_failure_to_write_stops_the_run_and_leaves_no_one_waiting(tmp_path):
    state = StateFolder(tmp_path)
    state.create()
    (run := state.run("r")).path.mkdir()
    store = Store(run, writable=True)

    async def work():
        ledger = Ledger(run, store)
        store.add_look("look", ["a lone surrogate, which SQLite cannot take: \ud800"])
        ledger.begin()
        failures = await asyncio.gather(ledger.sync(), ledger.sync(), return_exceptions=True)
        await ledger.close()
        return failures, ledger.stopped

    failures, stopped = asyncio.run(work())
    store.close()
    assert isinstance(stopped, Paused)
    assert (failures, run.journal.read_bytes()) == ([stopped, stopped], b"")
