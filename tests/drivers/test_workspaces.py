import shutil
import socket
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing
from pathlib import Path

import pytest

import lux
from lux.store.folder import RunFolder
from lux.store.store import reading
from tests.support.agents import AgentProject


def exists(path, **keys):
    return {"type": "file-exists", "path": path, **keys}


def holds(path, value, **keys):
    return {"type": "file-contains", "path": path, "value": value, **keys}


def command(script, **keys):
    return {"type": "command-exits-zero", "command": ["sh", "-c", script], **keys}


def test_each_unit_has_its_own_workspace_with_its_fixtures(tmp_path):
    cases = [
        {"prompt": "go", "fixtures": ["repo", {"in/n.txt": {"text": "{{ n }}"}}], "n": n} for n in range(8)
    ]
    project = AgentProject(tmp_path, "echo x >> a.txt; cat in/n.txt a.txt; pwd >&2", cases)
    project.write("repo/a.txt", "a")
    results = project.evaluate().results
    assert [unit.output for unit in results] == [f"{n}ax" for n in range(8)]
    assert (tmp_path / "repo/a.txt").read_text() == "a"
    project.write("repo/a.txt", "b")
    assert project.evaluate().results[0].output == "0bx"


def test_changes_are_stored_by_hash_and_audited(tmp_path):
    script = (
        "echo new > new; echo more >> old; rm gone; mkdir junk; touch junk/x; echo pic > $LUX_ARTIFACTS_DIR/p"
    )
    fixtures = {name: {"text": "1"} for name in ("old", "gone", "same")}
    workspace = {"ignore": "junk/", "setup": [["touch", "made"]]}
    result = AgentProject(tmp_path, script, [{"fixtures": fixtures}], workspace=workspace).evaluate()
    transcript = result.results[0].transcript
    assert [(f.path, f.change) for f in transcript.files] == [
        ("gone", "deleted"),
        ("new", "added"),
        ("old", "modified"),
    ]
    assert [file.path for file in transcript.prepared] == ["made"]
    with reading(RunFolder(result.run_dir)) as store:
        assert {store.blob(name) for name in transcript.blobs} == {b"new\n", b"1more\n", b"pic\n", b""}
    assert lux.audit(result.run_dir).ok
    with closing(sqlite3.connect(tmp_path / ".lux/store.sqlite")) as database, database:
        database.execute("UPDATE blobs SET data = x'00' WHERE hash = ?", (transcript.files[1].blob,))
    assert not lux.audit(result.run_dir).ok


def test_file_assertions_regrade_with_no_rerun(tmp_path):
    runs = tmp_path / "runs"
    script = f"""echo >> {runs}; mkdir -p src/deep empty; printf 'a b\\nA c\\n' > src/deep/x.py; : > src/y.py
    echo '{{"v": [1, 2]}}' > p.json; rm gone; ln -s src/deep here; echo 12345 > $LUX_ARTIFACTS_DIR/pic"""
    project = AgentProject(tmp_path, script)
    case = {"fixtures": {"gone": {"text": ""}, "kept": {"text": "as it was"}}, "word": "c"}
    passing = [
        *map(exists, ("src", "empty", "kept", "here/x.py")),
        exists("pic", attachments=True),
        holds("kept", "it was"),
        holds("src/deep/x.py", "a", ignore_case=True, count=2),
        {"type": "file-matches", "path": "here/x.py", "value": "(?m) {{ word }}$", "max": 1},
        {"type": "file-json-pointer-equals", "path": "p.json", "pointer": "/v/1", "value": 2},
        {"type": "glob-count", "path": "src/**/*.py", "value": 2},
        {"type": "artifact-bytes-under", "value": 29},
        {"type": "artifact-bytes-under", "value": 9, "path": "src/**"},
        command("test -d empty && test ! -e gone && grep -q b here/x.py && grep -q was kept"),
    ]
    failing = [
        *map(exists, ("gone", "pic")),
        holds("src/deep/x.py", "a", min=2),
        holds("missing", "a", negate=True),
        {"type": "file-json-pointer-equals", "path": "p.json", "pointer": "/v/0", "value": 2},
        {"type": "glob-count", "path": "src/*.py", "min": 2},
        {"type": "artifact-bytes-under", "value": 28},
        command("exit 1"),
        command("sleep 99", timeout=0.1, negate=True),
        {"type": "command-exits-zero", "command": ["./never-written"]},
    ]
    assert project.verdicts(*passing, **case) == [True] * len(passing)
    first = project.evaluate()
    assert project.verdicts(*failing, **case) == [False] * len(failing)
    assert [each.passed for each in lux.grade(first.run_dir).results[0].assertions] == [False] * len(failing)
    assert runs.read_text() == "\n"


def test_large_files_keep_their_end_and_show_the_cut(tmp_path):
    script = "printf START%0200dEND 0 > big; printf %090d 1 > mid; printf ok > small"
    project = AgentProject(tmp_path, script, workspace={"max_file_bytes": 100, "max_unit_bytes": 150})
    checks = (holds("big", "END"), holds("big", "START", negate=True), holds("small", "ok"))
    assert project.verdicts(*checks) == [True, False, True]
    unit = project.unit()
    assert [(f.path, f.size, f.cut) for f in unit.transcript.files] == [
        ("big", 208, 150),
        ("mid", 90, 0),
        ("small", 2, 0),
    ]
    assert "first 150 were cut" in unit.reason


def test_no_link_leads_out(tmp_path):
    outside = AgentProject(tmp_path, "").write("outside/check.sh", "private")
    project = AgentProject(tmp_path, f"ln -s {outside} out; ln -s {outside.parent} tests; mkfifo pipe")
    project.write("hidden/check.sh", "test ! -e out")
    hidden = {"type": "command-exits-zero", "command": ["sh", "tests/check.sh"], "files": {"tests": "hidden"}}
    assert project.verdicts(holds("out", "private"), exists("tests/check.sh"), hidden) == [False, False, True]
    assert outside.read_text() == "private"
    assert project.unit().transcript.blobs == ()


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"fixtures": {"../up": {"text": ""}}}, "leads out of the workspace"),
        ({"fixtures": ".."}, "leads out of the campaign's folder"),
        ({"fixtures": "linked"}, "is a link that leads out"),
        ({"fixtures": "cases.json"}, "must not see"),
        ({"fixtures": "agent.hs"}, "Did you mean `agent.sh`"),
        ({"fixtures": {"a": "agent.sh", "a/b": "agent.sh"}}, "both a file and a folder"),
        ({"fixtures": 7}, "Write a path"),
        ({"fixtures": {"a": {"text": "{{ expected }}"}}, "expected": "x"}, "would leak"),
        ({"assertions": [exists("/etc/hosts")]}, "not a path in the workspace"),
        ({"assertions": [command(":", files="skill/SKILL.md")]}, "where the agent can read it"),
        ({"assertions": [holds("a", "b", min=2, max=1)]}, "can never hold"),
    ],
)
def test_bad_files_are_refused_with_their_line(tmp_path, case, message):
    project = AgentProject(tmp_path, "", [case])
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/up").symlink_to(tmp_path / "agent.sh")
    with pytest.raises(lux.InputError, match=rf"cases.json:\d+: .*{message}"):
        project.evaluate()


def test_the_agent_sees_neither_hidden_fields_nor_grader_files(tmp_path):
    script = 'env; find "$LUX_RUN_DIR" -type f -exec cat {} +; echo 42 > answer'
    check = {"type": "command-exits-zero", "command": ["sh", "check.sh", "{{ note }}"]}
    case = {"expected": "EXPECTED", "note": "NOTED", "assertions": [check], "fixtures": "data"}
    project = AgentProject(tmp_path, script, [case], keys={"hidden": ["note"]})
    project.write("check.sh", "grep -q 42 answer && test $1 = NOTED # CHECKER")
    project.write("data/input", "FIXTURE")
    (tmp_path / "cases.json").rename(tmp_path / "data/cases.json")
    project.campaign(cases="data/cases.json")
    unit = project.unit()
    assert unit.status == "passed"
    assert [word for word in ("EXPECTED", "NOTED", "CHECKER", "FIXTURE") if word in unit.output] == [
        "FIXTURE"
    ]
    project.write("check.sh", "exit 1")
    regraded = project.evaluate()
    assert (regraded.summary.failed, regraded.units.run) == (1, 0)


def test_a_server_from_set_up_lives_until_tear_down(tmp_path):
    log = tmp_path / "log"
    workspace = {
        "setup": [["sh", "-c", "sleep 99 & echo $! > pid"]],
        "teardown": [["sh", "-c", f"kill -0 $(cat pid) && cat said > {log}; exit 4"]],
    }
    result = AgentProject(
        tmp_path, "echo bye > said; exit 1", workspace=workspace, on_error="fail"
    ).evaluate()
    assert (log.read_text(), result.results[0].status) == ("bye\n", "failed")
    assert any("tear-down" in notice and "exited with 4" in notice for notice in result.notices)


@pytest.mark.parametrize(("keep", "kept"), [("none", []), ("failed", ["c2"]), ("all", ["c1", "c2"])])
def test_keeping_workspaces(tmp_path, keep, kept):
    cases = [{}, {"assertions": [exists("other")]}]
    project = AgentProject(tmp_path, "printf $LUX_CASE_ID > id; pwd", cases, workspace={"keep": keep})
    results = project.evaluate().results
    assert [(unit.workspace / "id").read_text() for unit in results if unit.workspace] == kept
    assert not any(Path(unit.output).parent.exists() for unit in results)


def test_a_subject_from_a_git_ref(tmp_path):
    project = AgentProject(tmp_path, 'cat "$LUX_SUBJECT_DIR/SKILL.md"; "$LUX_SUBJECT_DIR/bin/my tool"')
    project.write("skill/SKILL.md", "committed ")
    project.write("skill/bin/my tool", "#!/bin/sh\necho tool").chmod(0o755)
    for words in (
        "init -q",
        "add skill",
        "-c user.name=a -c user.email=a@example.com commit -qm one",
        "tag v1",
    ):
        subprocess.run(["git", *words.split()], cwd=tmp_path, check=True)
    shutil.rmtree(tmp_path / "skill")
    project.campaign(subject={"root": "skill", "ref": "v1"})
    assert project.unit().output == "committed tool"
    for subject, message in (
        ({"root": "skill", "ref": "v2"}, "ref `v2`"),
        ({"root": "nope", "ref": "v1"}, "not in"),
    ):
        project.campaign(subject=subject)
        with pytest.raises(lux.InputError, match=message):
            project.evaluate()


def test_a_wrapper_runs_every_command(tmp_path):
    wrapper = ["env", "WRAPPED={{ workspace }}"]
    project = AgentProject(tmp_path, 'test "$WRAPPED" = "$PWD" && echo yes', sandbox=wrapper, on_error="fail")
    assert project.verdicts({"type": "equals", "value": "yes"}, command('test -n "$WRAPPED"')) == [True, True]
    project.profile(command=["no-such-agent"])
    assert project.unit().status == "errored"


@pytest.mark.parametrize("sandbox", ["bubblewrap", ["docker", "run"]])
def test_a_sandbox_that_is_missing_is_an_error(tmp_path, monkeypatch, sandbox):
    project = AgentProject(tmp_path, "", sandbox=sandbox)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(lux.InputError, match="is missing"):
        project.evaluate()


@pytest.fixture(scope="module")
def bubblewrap():
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    if not shutil.which("bwrap") or subprocess.run(trial, capture_output=True).returncode:
        warnings.warn("SKIPPED: bubblewrap cannot run here, so the sandbox was not tested.", stacklevel=1)
        pytest.skip("bubblewrap cannot run here")


PROBE = """
import os, socket, sys
import helper

def can(act):
    try:
        act()
    except OSError:
        return "no"
    return "yes"

folder, port = os.path.dirname(__file__), int(sys.stdin.read())
print(
    can(lambda: open(f"{folder}/cases.json")),
    can(lambda: open(f"{folder}/agent.py", "a")),
    can(lambda: open(f"{folder}/shared.txt")),
    can(lambda: socket.create_connection(("127.0.0.1", port), 5)),
    can(lambda: open("made", "w")),
)
"""


@pytest.mark.parametrize(
    ("sandbox", "abilities"),
    [
        (None, "yes yes yes yes yes"),
        ("bubblewrap", "no no no yes yes"),
        ({"network": False, "read": "shared.txt"}, "no no yes no yes"),
    ],
)
def test_bubblewrap_confines_the_agent(tmp_path, bubblewrap, sandbox, abilities):
    project = AgentProject(tmp_path, "", command=[sys.executable, "-S", "agent.py"], sandbox=sandbox)
    for name, text in (("agent.py", PROBE), ("helper.py", ""), ("shared.txt", "")):
        project.write(name, text)
    checks = [{"type": "equals", "value": abilities}, exists("made"), command(f"test -e {project.file}")]
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert project.verdicts(*checks, prompt=str(server.getsockname()[1])) == [True, True, sandbox is None]


def test_bubblewrap_ends_with_the_timeout(tmp_path, bubblewrap):
    unit = AgentProject(tmp_path, "setsid sleep 999 & sleep 999", sandbox="bubblewrap", timeout=0.3).unit()
    assert (unit.status, unit.transcript.time_limit) == ("failed", 0.3)
