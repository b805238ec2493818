import errno
import sqlite3
import subprocess
from contextlib import closing

import pytest

from lux.core.errors import InputError, IntegrityError, RunBusy
from lux.store.database import connect, storage_error
from lux.store.folder import StateFolder
from lux.store.locks import hold_run, is_live


@pytest.fixture
def state(tmp_path):
    state = StateFolder(tmp_path / ".lux")
    state.create()
    return state


def test_the_option_beats_the_variable_which_beats_the_default(tmp_path, monkeypatch):
    monkeypatch.delenv("LUX_HOME", raising=False)
    assert StateFolder.choose(None, tmp_path).path == tmp_path / ".lux"
    monkeypatch.setenv("LUX_HOME", str(tmp_path / "home"))
    assert StateFolder.choose(None, tmp_path).path == tmp_path / "home"
    assert StateFolder.choose(tmp_path / "given", tmp_path).path == tmp_path / "given"


@pytest.mark.parametrize(("marker", "error"), [("99\n", InputError), ("one", IntegrityError)])
def test_an_unknown_format_is_refused(state, marker, error):
    (state.path / "format").write_text(marker)
    with pytest.raises(error):
        StateFolder.choose(state.path, state.path)


def test_a_newer_store_is_refused(state):
    with closing(connect(state, create=True)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer lux"):
        connect(state)


def test_git_sees_only_the_users_own_files(state, tmp_path):
    connect(state, create=True).close()
    for name in ("runs/x", "labels.jsonl", "mine.txt"):
        (state.path / name).touch()
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    seen = subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=tmp_path, text=True)
    assert seen == "?? .lux/mine.txt\n"


def test_a_run_has_one_holder_even_within_a_process(state):
    run = state.run("a")
    with hold_run(run):
        assert (is_live(run), is_live(state.run("b"))) == (True, False)
        with pytest.raises(RunBusy), hold_run(run, wait=0):
            pass
    assert not is_live(run)


def test_a_full_disk_is_told_from_other_failures(state):
    with closing(connect(state, create=True)) as connection, pytest.raises(sqlite3.Error) as full:
        connection.executescript("PRAGMA max_page_count = 1; INSERT INTO blobs VALUES ('', zeroblob(99999))")
    errors = (full.value, OSError(errno.ENOSPC, "full"), OSError(errno.EACCES, "denied"))
    assert [storage_error(error, state).reason for error in errors] == ["disk_full", "disk_full", "storage"]
