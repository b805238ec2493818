import json
import os
import signal
import sys
from pathlib import Path

import pytest

import lux
from lux.core.money import Usage
from lux.core.transcript import Said, ToolCall, ToolResult
from tests.support.agents import AgentProject, call, done, emit, eventually, is_alive, say
from tests.support.project import finished

linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows a process that left its group.")


def test_text_protocol_gets_the_prompt_and_the_filled_subject(tmp_path):
    script = 'cat; echo " | $LUX_PROMPT | $LUX_CASE_ID | $(ls -A)| $(tail -1 $LUX_SUBJECT_DIR/SKILL.md)"'
    script += "; echo hm >&2"
    unit = AgentProject(tmp_path, script, [{"prompt": "héllo", "style": "verse"}]).unit()
    assert unit.output == "héllo | héllo | c1 | | Use verse, keep {{ braces }}."
    assert unit.transcript.log == "hm"
    assert (unit.status, unit.metrics["tool_calls"], unit.metrics["interrupts"]) == ("passed", 0, 0)


def test_a_prompt_too_long_for_a_variable_comes_by_stdin_and_file(tmp_path):
    script = "echo ${LUX_PROMPT-unset} $(wc -c) $(wc -c < $LUX_PROMPT_FILE)"
    assert AgentProject(tmp_path, script, [{"prompt": "x" * 300_000}]).unit().output == "unset 300000 300000"


def test_a_command_that_names_a_subject_file_runs_the_candidate(tmp_path):
    project = AgentProject(tmp_path, "echo campaign", keys={"variants": {"other": "other"}})
    project.write("skill/agent.sh", "echo baseline")
    project.write("other/agent.sh", "echo variant")
    project.campaign(splits={"validation": 1})
    outputs = [project.evaluate(candidate=name).results[0].output for name in ("baseline", "other")]
    assert outputs == ["baseline", "variant"]


def test_editing_the_agent_reruns_and_editing_limits_does_not(tmp_path):
    project = AgentProject(tmp_path, "echo one")
    first = project.evaluate()
    project.profile(timeout=99, max_cost_usd=1, workspace={"keep": "all"})
    again = project.evaluate()
    assert (again.run, again.units.run) == (first.run, 0)
    project.write("agent.sh", "echo two")
    assert project.unit().output == "two"


@pytest.mark.parametrize(("on_error", "status", "score"), [("pause", "errored", None), ("fail", "failed", 0)])
def test_a_non_zero_exit(tmp_path, on_error, status, score):
    unit = AgentProject(tmp_path, "echo half; echo boom >&2; exit 3", on_error=on_error).unit()
    assert (unit.status, unit.score) == (status, score)
    assert "exited with 3" in unit.reason and "boom" in unit.reason


@pytest.mark.parametrize(
    ("profile", "reason"),
    [
        ({"command": ["no-such-agent"]}, "Cannot run `no-such-agent`"),
        ({"command": ["./agent.sh"]}, "Make it executable"),
        ({"workspace": {"setup": [["sh", "-c", "echo no disk; exit 2"]]}}, "exited with 2. no disk"),
    ],
)
def test_what_never_started_is_errored_and_costs_nothing(tmp_path, profile, reason):
    result = AgentProject(tmp_path, "echo hi", on_error="fail", max_cost_usd=1, **profile).evaluate()
    assert (result.status, result.results[0].status) == ("paused", "errored")
    assert reason in result.results[0].reason
    assert (result.spend.calls, result.spend.in_doubt_usd, result.spend.refused_calls) == (0, 0, 1)


def test_events_become_a_transcript_and_a_bill(tmp_path):
    usage = {"input": 10, "output": 4, "cacheRead": 3, "cacheCreation": 2}
    script = emit("ready", agentId="a", model="m1") + "echo just a log\necho '{broken'\n" + say("Looking")
    script += (
        call("search", {"q": "Oslo"}, "found") + say("Norway") + done(usage=usage, cost=0.25) + "sleep 999"
    )
    result = AgentProject(tmp_path, script, protocol="events").evaluate()
    (unit,) = result.results
    assert unit.transcript.events == (
        Said("user", "task 1"),
        Said("assistant", "Looking"),
        ToolCall("search", {"q": "Oslo"}, "t"),
        ToolResult("search", "found", False, "t"),
        Said("assistant", "Norway"),
    )
    assert (unit.output, unit.transcript.log, unit.metrics["tool_calls"]) == (
        "Norway",
        "just a log\n{broken",
        1,
    )
    assert (result.spend.cost_usd, result.spend.tokens) == (0.25, Usage(10, 3, 2, 4))
    assert json.loads(json.dumps(lux.to_json(unit)))["transcript"]["events"][2]["type"] == "tool-call"


@pytest.mark.parametrize(
    ("script", "reason", "cost", "in_doubt"),
    [
        (emit("error", reason="quota"), "quota", 0, 1),
        ("echo plain", "without a `done` event", 0, 1),
        (done(cost="a lot"), "`summary.cost`", 0, 1),
        (done(usage={"tokens": 5}), "`summary.usage`", 0, 1),
        (emit("interrupt", id="1", kind="dance") + "read never", "`dance`", 0, 1),
        (done(cost=0.25) + "exit 1", "exited with 1", 0.25, 0),
    ],
)
def test_a_broken_run_is_errored_and_still_charged(tmp_path, script, reason, cost, in_doubt):
    project = AgentProject(tmp_path, script, protocol="events", max_cost_usd=1)
    result = project.evaluate()
    assert result.results[0].status == "errored" and reason in result.results[0].reason
    assert (result.spend.cost_usd, result.spend.in_doubt_usd) == (cost, in_doubt)
    assert lux.audit(result.run_dir).ok


@linux
def test_out_of_time_fails_and_ends_every_descendant(tmp_path):
    pids = tmp_path / "pids"
    script = f"sleep 99 & echo $! >> {pids}; setsid sleep 99 & echo $! >> {pids}; echo x > begun; wait"
    result = AgentProject(tmp_path, script, timeout=1, max_cost_usd=0.5).evaluate()
    (unit,) = result.results
    assert (unit.status, unit.score, unit.transcript.time_limit) == ("failed", 0, 1)
    assert "ran out of time" in unit.reason and [file.path for file in unit.transcript.files] == ["begun"]
    assert result.spend.in_doubt_usd == 0.5
    assert [eventually(lambda pid=pid: not is_alive(pid)) for pid in pids.read_text().split()] == [True, True]


def test_a_grandchild_that_holds_the_pipe_does_not_hold_the_unit(tmp_path):
    unit = AgentProject(tmp_path, "sleep 999 & echo $!").unit()
    assert unit.status == "passed" and eventually(lambda: not is_alive(unit.output))


def test_raising_the_timeout_reruns_only_what_ran_out_of_it(tmp_path):
    slow = tmp_path / "slow"
    slow.touch()
    script = f"[ $LUX_CASE_ID = c2 ] && [ -e {slow} ] && sleep 99; echo ok"
    project = AgentProject(tmp_path, script, [{}, {}], timeout=1)
    first = project.evaluate()
    assert [unit.status for unit in first.results] == ["passed", "failed"]
    slow.unlink()
    project.profile(timeout=0.9)
    lower = project.evaluate()
    assert (lower.run, lower.units.run, lower.summary.failed) == (first.run, 0, 1)
    project.profile(timeout=30)
    higher = project.evaluate()
    assert higher.run != first.run and (higher.units.run, higher.units.reused, higher.summary.passed) == (
        1,
        1,
        2,
    )
    project.profile(timeout=60)
    assert project.evaluate().run == higher.run


@pytest.mark.parametrize(
    ("protocol", "script"),
    [("text", "yes"), ("events", f'yes "$({say("a" * 9999)})"')],
    ids=["text", "events"],
)
def test_endless_output_is_stopped(tmp_path, protocol, script):
    unit = AgentProject(tmp_path, script, protocol=protocol).unit()
    assert unit.status == "failed" and ",000,000 bytes" in unit.reason


def test_keys_that_an_agent_repeats_are_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", key := "sk-test-0123456789abcdef")
    script = call("env", {"key": key}, key) + say(key) + f"echo {key} | tee leak >&2\n" + done()
    project = AgentProject(tmp_path, script.replace(key, "'$MY_API_KEY'", 3).replace(key, "$MY_API_KEY"))
    project.profile(protocol="events")
    assert project.unit().output == "[redacted]"
    stored = [path.read_bytes() for path in (tmp_path / ".lux").rglob("*") if path.is_file()]
    assert not any(key.encode() in data for data in stored)


@linux
def test_nothing_outlives_kill_9_and_the_run_resumes_in_doubt(tmp_path):
    pids, hang = tmp_path / "pids", tmp_path / "hang"
    hang.touch()
    script = f"[ -e {hang} ] || exec echo ok\n"
    script += f"setsid sleep 99 & echo $$ $! $PWD > {pids}.new; mv {pids}.new {pids}; wait"
    project = AgentProject(tmp_path, script, max_cost_usd=0.5)
    process = project.start("eval", "campaign.yaml")
    try:
        assert eventually(pids.exists)
    finally:
        os.kill(process.pid, signal.SIGKILL)
    finished(process, -signal.SIGKILL)
    agent, escaped, workspace = pids.read_text().split()
    assert eventually(lambda: not (is_alive(agent) or is_alive(escaped) or Path(workspace).exists()))
    hang.unlink()
    result = project.evaluate()
    assert (result.summary.passed, result.spend.calls, result.spend.in_doubt_usd) == (1, 2, 1.0)


def test_all_faults_of_a_profile_come_at_once(tmp_path):
    profile = {"command": "sh agent.sh", "protocl": "text", "sandbox": "jail", "env": {"MY_API_KEY": "x"}}
    with pytest.raises(lux.InputError) as raised:
        AgentProject(tmp_path, "", workspace={"subject_at": "../up"}, **profile).evaluate()
    for part in ("list of words", "Did you mean `protocol`", "bubblewrap", "Export it", "leads out"):
        assert part in str(raised.value)


def test_an_assertion_that_the_driver_cannot_serve_is_refused(tmp_path):
    project = AgentProject(tmp_path, "", [{"assertions": [{"type": "not-tool-called", "tool": "rm"}]}])
    with pytest.raises(lux.InputError, match=r"cases.json:\d+: .*reports no tool calls"):
        project.evaluate()


def test_another_package_adds_a_driver(tmp_path):
    project = AgentProject(tmp_path, "echo plugged", driver="shell", command=None, script_name="agent.sh")
    project.write("site/shell-1.dist-info/METADATA", "Name: shell\nVersion: 1\n")
    project.write("site/shell-1.dist-info/entry_points.txt", "[lux.drivers]\nshell = shell:Profile\n")
    project.write(
        "site/shell.py",
        "from typing import ClassVar, Literal\n"
        "from lux.drivers import subprocess\n"
        "from lux.spec.agent import SubprocessProfile\n"
        "class Profile(SubprocessProfile):\n"
        "    driver: Literal['shell'] = 'shell'\n"
        "    command: tuple[str, ...] = ('sh',)\n"
        "    script_name: str\n"
        "    builder: ClassVar[str] = 'shell:build'\n"
        "def build(profile, setting):\n"
        "    command = {'command': ('sh', profile.script_name)}\n"
        "    return subprocess.build(profile.model_copy(update=command), setting)\n",
    )
    project.env["PYTHONPATH"] = str(tmp_path / "site")
    result = project.lux("eval", "campaign.yaml", "--json")
    assert result.json["results"][0]["output"] == "plugged" and "Warning" not in result.stderr
    (snapshot,) = tmp_path.glob(".lux/runs/*/snapshot*")
    assert json.loads(snapshot.read_text())["spec"]["profiles"]["agent"]["script_name"] == "agent.sh"


def test_a_missing_script_is_not_the_candidates_failure(tmp_path):
    unit = AgentProject(tmp_path, "cat", command=["sh", "agnet.sh"], on_error="fail").unit()
    assert (unit.status, unit.score) == ("errored", None)
    assert "no `agnet.sh`" in unit.reason


def test_a_script_that_the_set_up_writes_is_run(tmp_path):
    workspace = {"setup": [["sh", "-c", "echo echo made > made.sh"]]}
    unit = AgentProject(tmp_path, "cat", command=["sh", "made.sh"], workspace=workspace).unit()
    assert (unit.output, unit.transcript.files) == ("made", ())


@pytest.mark.parametrize(
    "profile",
    [
        {"command": ["echo", "{{ prompt }}"]},
        {"command": ["echo", "--ask={{prompt}}"]},
        {"workspace": {"setup": [["git", "clone", "{{ repo }}"]]}},
    ],
)
def test_a_placeholder_that_nothing_would_fill_is_refused(tmp_path, profile):
    with pytest.raises(lux.LuxError, match="takes no placeholders"):
        AgentProject(tmp_path, "cat", **profile).evaluate()


def test_a_star_in_file_exists_is_a_glob(tmp_path):
    paths = ["*.bak", "*.tmp", "[a].bak"]
    case = {"prompt": "x", "assertions": [{"type": "not-file-exists", "path": path} for path in paths]}
    result = AgentProject(tmp_path, "touch a.bak", [case]).evaluate().results[0]
    assert [each.passed for each in result.assertions] == [False, True, True]


def test_skill_triggered_needs_a_skill_to_look_for(tmp_path):
    case = {"prompt": "x", "assertions": [{"type": "skill-triggered", "expect": False}]}
    project = AgentProject(tmp_path, "cat", [case], protocol="events")
    project.write("skill/SKILL.md", "No header.\n")
    with pytest.raises(lux.LuxError, match="no skill to look for"):
        project.evaluate()
