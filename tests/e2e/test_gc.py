"""`lux gc` frees what only dropped runs need, and nothing else."""

import itertools
import json
import os
import shutil
import signal

import pytest

import lux
from tests.support.project import adder, finished
from tests.support.server import BillingServer
from tests.support.tampering import contents, sql
from tests.support.warm import warm_project


@pytest.fixture
def server():
    with BillingServer(adder) as server:
        yield server


@pytest.fixture
def two_runs(tmp_path, server):
    """The second reuses the baseline's units from the first, and has another variant."""
    project = warm_project(tmp_path, server, cases=40, baseline=0, variants={"good": 100}, racing=False)
    old = project.finish()["run"]
    project.write("good.md", "skill 90\n")
    new = project.finish()
    assert new["units"]["reused"] == 40
    return project, old, new["run"]


def gc(project, *args, code=0):
    return project.lux("gc", "--json", *args, code=code).json


def is_sound(project, run):
    return lux.audit(run, state_dir=project.folder / ".lux").ok


def test_dropping_a_run_keeps_all_that_others_need(two_runs):
    project, old, new = two_runs
    others = {
        name: project.write(f".lux/{name}", "mine") for name in ("labels.jsonl", "applied/x", ".my.tmp")
    }
    looks, before = sql(project, "SELECT * FROM looks"), contents(project.folder)
    (validation,) = sql(project, "SELECT count(*) / 2 FROM units WHERE run = ? AND split != 'test'", old)[0]
    rehearsal = gc(project, "--drop", old, "--dry-run")
    assert contents(project.folder) == before
    result = gc(project, "--drop", old)
    assert (result["dropped"], result["kept"]) == (rehearsal["dropped"], rehearsal["kept"]) == ([old], [new])
    assert (
        result["removed"] == rehearsal["removed"] == {"results": validation, "grades": validation, "blobs": 1}
    )
    after = contents(project.folder)
    assert sum(map(len, before.values())) - sum(map(len, after.values())) == result["bytes_freed"] > 0
    assert is_sound(project, new)
    assert sql(project, "SELECT * FROM looks") == looks != []
    assert all(path.read_text() == "mine" for path in others.values())
    assert "dropped by `lux gc`" in project.lux("audit", old, code=2).stderr
    assert gc(project, "--drop", new)["removed"]["results"] == 2 * validation


def test_dropping_a_run_buys_no_second_draw_on_the_test_cases(two_runs, server):
    project, old, new = two_runs
    first, paid = project.finish(), len(server.billed)
    gc(project, "--drop", f"{old},{new}")
    expected = lux.plan(project.folder)
    again = project.finish()
    assert (again["run"], expected.run) == (f"{new}-2", f"{new}-2")
    assert again["decision"] == first["decision"]
    assert [group.key for group in lux.audit(project.folder, by="split").groups] == [{"split": "validation"}]
    assert expected.calls.reusable == again["units"]["reused"] == 80 - (len(server.billed) - paid)


def test_a_dropped_number_is_not_given_again(tmp_path, server):
    project = warm_project(tmp_path, server, cases=2)
    base = project.finish()["run"]
    gc(project, "--drop", lux.run(tmp_path, fresh=True).run)
    assert project.finish()["run"] == base
    third = lux.run(tmp_path, fresh=True)
    assert (third.run, third.units.run) == (f"{base}-3", 2)


def test_only_what_is_asked_for_is_dropped(two_runs):
    project, old, new = two_runs
    folder = project.folder / ".lux/runs" / old
    scratch = project.write(folder / ".settings.json.0a1b.tmp", "left by a kill")
    assert "2 runs kept" in project.lux("gc").stdout
    assert not scratch.exists()
    assert gc(project, "--older-than", "1h")["dropped"] == []
    os.utime(folder / "journal.jsonl", (1, 1))
    project.write(
        folder / "settings.json",
        json.dumps(json.loads((folder / "settings.json").read_text()) | {"used_at": 1}),
    )
    assert f"Dropped {old}" in project.lux("gc", "campaign.yaml", "--older-than", "30d").stdout
    assert "Did you mean" in gc(project, "--drop", f"{new},{new}x", code=2)["error"]["message"]
    assert "not an age" in gc(project, "--older-than", "30", code=2)["error"]["message"]
    assert is_sound(project, new)


def test_a_run_deleted_by_hand_can_be_dropped_and_begun_again(tmp_path, server):
    project = warm_project(tmp_path, server, cases=2)
    shutil.rmtree((first := lux.run(tmp_path)).run_dir)
    assert gc(project)["removed"]["results"] == 0
    assert gc(project, "--drop", first.run)["removed"]["results"] == 2
    assert project.finish()["run"] == f"{first.run}-2"


def test_it_refuses_beside_a_live_run_and_makes_no_state_folder(tmp_path, server):
    project = warm_project(tmp_path, server, cases=1)
    assert gc(project)["kept"] == []
    assert not (tmp_path / ".lux").exists()
    server.delay = 600
    process = project.start("run")
    server.wait_for(1)
    assert gc(project, "--older-than", "0s", code=2)["error"]["code"] == "run_busy"
    process.kill()
    finished(process, -signal.SIGKILL)
    assert gc(project)["kept"] == [project.journal.parent.name]


def test_damage_to_a_kept_run_stops_it_before_anything_goes(two_runs):
    project, old, new = two_runs
    sql(project, "UPDATE units SET body = x'00' WHERE run = ?", new)
    assert new in gc(project, "--drop", old, code=4)["error"]["message"]
    assert is_sound(project, old)
    assert gc(project, "--drop", new)["kept"] == [old]
    assert is_sound(project, old)


def test_a_crash_at_each_write_leaves_every_run_whole_or_dropped(two_runs):
    project, old, new = two_runs
    state = project.folder / ".lux"
    shutil.copytree(state, project.folder / "before")
    counts = set()
    for point in itertools.count(1):
        shutil.rmtree(state)
        shutil.copytree(project.folder / "before", state)
        crashed = project.crash(point, "gc", "--drop", old)
        assert all(is_sound(project, path.parent.name) for path in state.glob("runs/*/journal.jsonl"))
        assert gc(project, "--drop", old)["kept"] == [new]
        assert contents(state / "runs" / old) == {"dropped": b""}
        counts.add(sql(project, "SELECT count(*) FROM results")[0])
        if not crashed:
            break
    assert (point > 5, len(counts)) == (True, 1)


def test_the_files_that_an_agent_left_stay_while_a_kept_run_uses_them(tmp_path, server):
    mine = tmp_path / "mine"
    script = 'cat > "left.txt"; ln -s "$MINE" link; echo 1'
    agent = {"driver": "subprocess", "command": ["sh", "-c", script], "env": {"MINE": str(mine)}}
    project = warm_project(tmp_path, server, cases=2, profiles={"a": agent | {"workspace": {"keep": "all"}}})
    project.write("mine/precious.txt", "mine")
    old = project.run()["run"]
    project.cases([{"text": "0 + 1", "expected": "1"}])
    new = project.run()["run"]
    folder = tmp_path / ".lux/runs" / old
    assert any(folder.glob("workspaces/*/*/*/link"))
    assert gc(project, "--drop", old)["removed"] == {"results": 1, "grades": 1, "blobs": 1}
    assert ([path.name for path in folder.iterdir()], is_sound(project, new)) == (["dropped"], True)
    assert (mine / "precious.txt").read_text() == "mine"
    sql(project, "DELETE FROM blobs WHERE data = ?", b"0 + 1")
    assert not is_sound(project, new)
