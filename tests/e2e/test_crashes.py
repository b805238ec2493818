"""Kills, signals, full disks and other processes, against a server that keeps its own bill."""

import itertools
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

from tests.support.project import Project, adder, finished, money
from tests.support.server import BillingServer, Response
from tests.support.warm import WarmProject, warm_project

RUN = ("run", "campaign.yaml", "--json")


@pytest.fixture
def server():
    with BillingServer(adder) as server:
        yield server


def hold_after(server, count, seconds=600):
    server.answer = lambda request: Response(adder(request), delay=seconds * (request.number > count))


def until(holds):
    while not holds():
        time.sleep(0.01)


def paid_twice(server):
    times = Counter((call.request.system, call.request.user) for call in server.billed)
    return sum(times.values()) - len(times)


def forget(project, server):
    shutil.rmtree(project.folder / ".lux")
    server.billed.clear()


def test_a_crash_at_each_write_in_turn_resumes_to_the_same_decision(tmp_path, server):
    project = warm_project(tmp_path, server, cases=4, baseline=0, variants={"good": 100}, concurrency=1)
    project.cases(
        [{"text": f"{n} + 1", "expected": n + 1, "split": ("validation", "test")[n % 2]} for n in range(2)]
    )
    unkilled = project.run()
    assert unkilled["spend"]["calls"] == 4
    endings = Counter()
    for point in itertools.count(1):
        forget(project, server)
        if not project.crash(point, *RUN):
            break
        result = project.finish()
        spend = project.check_bill(server.bill)
        assert result["decision"] == unkilled["decision"], point
        assert spend["cost_usd"] == unkilled["spend"]["cost_usd"], point
        assert paid_twice(server) <= spend["in_doubt_calls"] <= 1, point
        kinds = [record["type"] for record in project.records()]
        endings["recovered"] += ("session", "settle") in itertools.pairwise(kinds)
        endings["doubt"] += spend["in_doubt_calls"]
        endings["torn"] += any(project.journal.parent.glob("torn-*"))
    assert point > 35
    assert min(endings.values()) >= 4, endings


def test_a_crash_at_each_write_of_the_recovery_loses_nothing(tmp_path, server):
    project = warm_project(tmp_path, server, cases=1)
    hold_after(server, 0)
    project.kill_at(server, 1)
    server.answer, billed = adder, list(server.billed)
    with project.journal.open("ab") as journal:
        journal.write(b'{"seq":99,"type":"att')
    shutil.copytree(tmp_path / ".lux", tmp_path / "killed")
    for point in itertools.count(1):
        forget(project, server)
        server.billed.extend(billed)
        shutil.copytree(tmp_path / "killed", tmp_path / ".lux")
        if not project.crash(point, "resume", "campaign.yaml"):
            break
        project.finish()
        spend = project.check_bill(server.bill)
        assert spend["calls"] - spend["in_doubt_calls"] == 1, point
    assert point > 15


def test_a_kill_leaves_the_calls_in_flight_in_doubt_and_pays_only_them_twice(tmp_path, server):
    project = warm_project(tmp_path, server, cases=60, concurrency=8)
    hold_after(server, 20)
    project.kill_at(server, 28)
    assert project.status() == "dead"
    assert project.check_bill(server.bill)["in_doubt_calls"] == 8
    server.answer = adder
    assert project.run()["units"] == {"run": 40, "reused": 20, "errored": 0}
    assert project.status() == "completed"
    assert (project.check_bill(server.bill)["calls"], paid_twice(server)) == (68, 8)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_one_interrupt_lets_the_calls_in_flight_settle(tmp_path, server, number):
    project = warm_project(tmp_path, server, cases=60, concurrency=4)
    hold_after(server, 10, seconds=1)
    process = project.start(*RUN)
    server.wait_for(14)
    process.send_signal(number)
    result = finished(process, 130).json
    assert (result["status"], result["spend"]["in_doubt_calls"]) == ("interrupted", 0)
    assert money(result["spend"]["cost_usd"]) == server.bill
    assert project.status() == "paused"
    server.answer = adder
    assert (project.run()["spend"]["calls"], paid_twice(server)) == (60, 0)


def start_installed(project):
    """A shell starts a background job with Ctrl-C ignored, which the command would inherit."""
    return Project.start(project, *RUN, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))


def interrupt_twice(process):
    process.send_signal(signal.SIGINT)
    assert any("Interrupt again" in line for line in iter(process.stderr.readline, ""))
    process.send_signal(signal.SIGINT)
    return finished(process, 130)


def test_a_second_interrupt_stops_at_once_and_leaves_the_calls_in_doubt(tmp_path, server):
    project = warm_project(tmp_path, server, cases=60, concurrency=4)
    hold_after(server, 10)
    process = start_installed(project)
    server.wait_for(14)
    assert interrupt_twice(process).json["spend"]["in_doubt_calls"] == 4
    assert project.status() == "paused"
    assert project.check_bill(server.bill)["calls"] == 14


def test_a_second_interrupt_does_not_wait_for_a_hook_that_hangs(tmp_path, server):
    project = warm_project(
        tmp_path, server, cases=5, concurrency=1, profiles={"app": {"driver": "python", "function": "app:f"}}
    )
    project.write(
        "app.py", "import time\ndef f(task):\n    open('called', 'w').close()\n    time.sleep(600)\n"
    )
    process = start_installed(project)
    until((tmp_path / "called").exists)
    assert interrupt_twice(process).json["spend"]["in_doubt_calls"] == 1


@pytest.mark.parametrize("kilobytes", [20, 200, 500])
def test_a_file_that_cannot_grow_pauses_the_run(tmp_path, server, kilobytes):
    project = warm_project(tmp_path, server, cases=80, concurrency=4)
    ran = finished(project.start(*RUN, file_limit=kilobytes * 1024), 3)
    assert "space" in ran.stdout
    assert len(server.billed) < 80
    project.finish()
    assert paid_twice(server) <= project.check_bill(server.bill)["in_doubt_calls"] <= 4


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True, check=False).returncode:
        pytest.skip("Mounting a small disk needs root, on Linux.")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("requests", [0, 1, 25])
def test_a_full_disk_pauses_the_run_and_loses_no_dollar(small_disk, server, requests):
    project = warm_project(small_disk, server, cases=80, concurrency=4)

    def fill():
        (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free // 2))
        with (small_disk / "filler").open("ab", buffering=0) as filler, pytest.raises(OSError, match="space"):
            while True:
                filler.write(bytes(2**16))

    server.answer = lambda request: (request.number == requests and fill()) or adder(request)
    if not requests:
        fill()
    assert "is full. Free some space" in project.lux(*RUN, code=3).stdout
    assert len(server.billed) <= requests + 8
    (small_disk / "filler").unlink()
    project.finish()
    assert paid_twice(server) <= project.check_bill(server.bill)["in_doubt_calls"] <= 4


def test_a_second_process_is_refused_until_the_first_is_killed(tmp_path, server):
    project = warm_project(tmp_path, server, cases=10, concurrency=2)
    hold_after(server, 4)
    first = project.start(*RUN)
    server.wait_for(6)
    assert project.status() == "running"
    assert project.run(code=2)["error"]["code"] == "run_busy"
    assert "live process" in project.lux("resume", "campaign.yaml", code=2).stderr
    assert "still going" in project.audit()["notices"][0]
    assert len(server.requests) == 6
    first.kill()
    finished(first, -signal.SIGKILL)
    server.answer = adder
    project.finish()


def test_a_hook_that_forks_does_not_keep_the_lock_of_a_dead_run(tmp_path, server):
    project = warm_project(
        tmp_path, server, cases=1, profiles={"app": {"driver": "python", "function": "app:f"}}
    )
    project.write(
        "app.py",
        "import os, time\n"
        "def f(task):\n"
        "    child = os.fork() == 0\n"
        "    if child:\n"
        "        open('forked', 'w').close()\n"
        "    while os.path.exists('stay'):\n"
        "        time.sleep(0.02)\n"
        "    return os._exit(0) if child else '1'\n",
    )
    stay = project.write("stay", "")
    try:
        process = project.start(*RUN)
        until((tmp_path / "forked").exists)
        process.kill()
        finished(process, -signal.SIGKILL)
        assert project.status() == "dead"
    finally:
        stay.unlink()


def test_runs_that_share_a_state_folder_keep_their_own_accounts(tmp_path, server):
    projects = [
        warm_project(tmp_path / name, server, cases=80, baseline=skill, id=name)
        for skill, name in enumerate("abc")
    ]
    for project in projects:
        project.env["LUX_HOME"] = str(tmp_path / "state")
    for process in [project.start(*RUN) for project in projects]:
        finished(process)
    for skill, project in enumerate(projects):
        own = sum(call.cost for call in server.billed if call.request.system.strip() == f"skill {skill}")
        assert money(project.audit()["spend"]["cost_usd"]) == own > 0


@pytest.mark.parametrize("moved", ["project", "state"])
def test_a_moved_folder_resumes(tmp_path, server, moved):
    project = warm_project(tmp_path / "here", server, cases=20, concurrency=1)
    hold_after(server, 12)
    project.kill_at(server, 13)
    server.answer = adder
    if moved == "project":
        project = WarmProject(project.folder.rename(tmp_path / "there é"))
    else:
        project.env["LUX_HOME"] = str((project.folder / ".lux").rename(tmp_path / "state"))
    result = project.lux("resume", "campaign.yaml", "--json").json
    assert result["units"] == {"run": 8, "reused": 12, "errored": 0}
    assert project.run()["run"] == result["run"]
    assert project.check_bill(server.bill)["calls"] == 21


def test_code_edited_in_mid_run_is_never_filed_under_the_old_key(tmp_path, server):
    profile = {"driver": "python", "function": "app:f", "depends_on": ["word.txt"]}
    project = warm_project(tmp_path, server, cases=6, concurrency=1, profiles={"app": profile})
    project.write("word.txt", "old")
    project.write(
        "app.py",
        "import lux, os, pathlib\n"
        "calls = []\n"
        "def f(task):\n"
        "    calls.append(1)\n"
        "    if len(calls) == 3 and 'EDIT' in os.environ:\n"
        "        pathlib.Path('word.txt').write_text('edited')\n"
        "    return lux.Reply(pathlib.Path('word.txt').read_text(), cost_usd=1)\n",
    )
    project.env["EDIT"] = "1"
    paused = project.lux("eval", "campaign.yaml", "--json", code=3).json
    assert (paused["stop_reason"], paused["spend"]["cost_usd"]) == ("code_changed", 3)
    del project.env["EDIT"]
    assert "has changed" in project.lux("resume", paused["run"], code=2).stderr
    project.write("word.txt", "old")
    result = project.lux("resume", paused["run"], "--json", code=1).json
    assert [unit["output"] for unit in result["results"]] == ["old"] * 6
    assert project.audit()["spend"]["cost_usd"] == 7


def test_a_subject_edited_in_mid_run_changes_nothing_that_is_sent(tmp_path, server):
    project = warm_project(tmp_path, server, cases=10, concurrency=1)
    server.answer = lambda request: project.write("prompt.md", "skill 99") and adder(request)
    first = project.run()
    assert {request.system.strip() for request in server.requests} == {"skill 30"}
    second = project.run()
    assert (second["run"] != first["run"], second["units"]["run"]) == (True, 10)
    assert server.requests[-1].system == "skill 99"
