"""The real Claude Code and Codex, one unit at a time, against a loopback model server."""

import base64
import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

import lux
from lux.core.transcript import Interrupt
from tests.support.agent_server import AgentServer, Refusal, Use
from tests.support.cli_agents import (
    KEY,
    both,
    everything_in,
    model,
    profile,
    real_agents,
    skill_project,
    skill_text,
)

TRIGGERED = {"type": "skill-triggered"}


def only(result):
    (unit,) = result.results
    assert result.status == "completed", (result.message, unit.reason)
    return unit


@both
@real_agents
def test_a_conversation_sees_only_the_candidate_and_is_counted_once(driver, tmp_path):
    home = Path.home()
    for folder in (".claude", ".agents", ".codex"):
        (home / folder / "skills/notes").mkdir(parents=True)
        (home / folder / "skills/notes/SKILL.md").write_text(skill_text("PERSONAL", "PERSONAL"))
    (home / ".claude/CLAUDE.md").write_text("PERSONAL")
    (home / ".codex/AGENTS.md").write_text("PERSONAL")
    os.environ.update(
        CLAUDE_CONFIG_DIR=str(home / ".claude"), CODEX_HOME=str(home / ".codex"), CLAUDECODE="1"
    )
    before = everything_in(home)

    def answer(request):
        work = "env > env.txt; find .claude .agents -type f > found.txt; echo 1.2.0 > NOTES.md"
        steps = [
            ["Let me look.", request.shell(work)],
            request.load_skill("other"),
            request.load_skill("notes"),
        ]
        return (
            steps[request.steps] if request.steps < 3 else "Both." if "And again" in request.text else "Done."
        )

    other = {
        f"{top}/skills/other/SKILL.md": {"text": skill_text(name="other")} for top in (".claude", ".agents")
    }
    case = {
        "turns": ["Write notes", "And again"],
        "fixtures": other,
        "assertions": [
            TRIGGERED,
            {"type": "file-contains", "path": "NOTES.md", "value": "1.2.0"},
            {"type": "file-contains", "path": "found.txt", "value": "skills/notes/SKILL.md"},
            {"type": "not-file-contains", "path": "found.txt", "value": "evals"},
            {"type": "no-error-results"},
        ],
    }
    with AgentServer(answer) as server:
        tools = {"allowed_tools": ["Bash"]} if driver == "claude-code" else {}
        project = skill_project(tmp_path, profile(driver, server, **tools), [case])
        project.write("notes/evals/answers.txt", "secret")
        result = lux.evaluate(project.folder)
    unit = only(result)
    assert (unit.status, unit.output) == ("passed", "Both."), unit.reason
    assert unit.metrics["tool_calls"] == 3
    assert [file.path for file in unit.transcript.files] == ["NOTES.md", "env.txt", "found.txt"]
    assert (len(server.requests), result.spend.calls) == (5, 1)
    assert asdict(result.spend.tokens) == server.tokens
    rates = (3, 0.3, 3.75, 15) if driver == "claude-code" else (2, 0.2, 2.5, 10)
    bill = sum(rate * count for rate, count in zip(rates, server.tokens.values(), strict=True)) / 1e6
    assert float(result.spend.cost_usd) == pytest.approx(bill)
    assert "Write the notes." in server.requests[-1].text
    assert not any("PERSONAL" in request.text for request in server.requests)
    assert everything_in(home) == before
    assert not any(KEY.encode() in data for data in everything_in(project.folder).values())
    assert everything_in(os.environ["XDG_CACHE_HOME"]) == {}
    assert any("cannot be stopped" in notice for notice in result.notices) == (driver == "codex")


@real_agents
def test_claude_code_asks_the_answerer(tmp_path):
    options = [{"label": name, "description": name} for name in ("Short", "Long")]
    question = {"question": "How long?", "header": "Length", "multiSelect": False, "options": options}

    def answer(request):
        steps = [
            Use("AskUserQuestion", {"questions": [question]}),
            request.shell("sh -c 'echo > yes.txt'"),
            request.shell("sh -c 'echo > no.txt'"),
        ]
        return steps[request.steps] if request.steps < 3 else "Done."

    answers = [{"match": "how long", "text": "Short"}, {"match": "yes.txt", "approve": True}]
    case = {"prompt": "Go", "persona": {"answers": answers}, "expected": "Done."}
    with AgentServer(answer) as server:
        unit = only(lux.evaluate(skill_project(tmp_path, profile("claude-code", server), [case]).folder))
    asked, approved, denied = unit.transcript.interrupts
    assert asked == Interrupt("ask", "How long? (Short | Long)", "Short")
    assert (approved.approved, denied.approved) == (True, False)
    assert '"How long?"="Short"' in server.requests[-1].text
    assert [file.path for file in unit.transcript.files] == ["yes.txt"]


@real_agents
def test_claude_code_stops_at_the_cost_limit_of_the_whole_conversation(tmp_path):
    def answer(request):
        return Use("Read", {"file_path": "/nowhere"}) if "Never stop" in request.text else "Done."

    case = {"turns": ["One", "Two", "Never stop"], "expected": "Done."}
    with AgentServer(answer) as server:
        project = skill_project(tmp_path, profile("claude-code", server, max_cost_usd=0.04), [case])
        result = lux.evaluate(project.folder)
    assert only(result).status == "failed"
    assert "max_cost_usd" in only(result).reason
    assert asdict(result.spend.tokens) == server.tokens
    cost = float(result.spend.cost_usd)
    assert 0.04 <= cost <= 0.04 + 1.1 * cost / len(server.requests)


@both
@real_agents
def test_a_bad_key_pauses_the_run_and_costs_nothing(driver, tmp_path):
    quick = {"config": {"model_providers.lux.stream_max_retries": 0}}
    quick = quick if driver == "codex" else {"env": {"CLAUDE_CODE_MAX_RETRIES": "0"}}
    with AgentServer(lambda request: Refusal(401, f"Bad key {KEY}", "authentication_error")) as server:
        project = skill_project(
            tmp_path, profile(driver, server, **quick), [{"prompt": "Go", "expected": "x"}]
        )
        result = lux.evaluate(project.folder)
    assert (result.status, result.stop_reason) == ("paused", "bad_key")
    assert (result.spend.calls, result.spend.refused_calls, result.spend.in_doubt_usd) == (0, 1, 0)
    assert KEY not in result.message


@both
@real_agents
def test_it_runs_inside_bubblewrap(driver, tmp_path):
    def answer(request):
        return (
            "Done."
            if request.steps
            else request.shell(f"cat {tmp_path}/cases.json > seen.txt; echo ran > ran.txt")
        )

    checks = [
        {"type": "file-contains", "path": "ran.txt", "value": "ran"},
        {"type": "not-file-contains", "path": "seen.txt", "value": "assertions"},
    ]
    with AgentServer(answer) as server:
        tools = {"allowed_tools": ["Bash"]} if driver == "claude-code" else {}
        agent = profile(driver, server, sandbox="bubblewrap", **tools)
        try:
            result = lux.evaluate(
                skill_project(tmp_path, agent, [{"prompt": "Go", "assertions": checks}]).folder
            )
        except lux.LuxError as error:
            if shutil.which("bwrap") and "cannot make a sandbox" not in str(error):
                raise
            pytest.skip(str(error))
    assert only(result).status == "passed", only(result).reason


def _log_in(driver, token):
    """As a subscription's login is kept, with a dummy token."""
    del os.environ["ANTHROPIC_API_KEY"], os.environ["OPENAI_API_KEY"]
    if driver == "claude-code":
        path = Path.home() / ".claude/.credentials.json"
        login = {"claudeAiOauth": {"accessToken": token, "refreshToken": "dummy-refresh", "expiresAt": 2**43}}
    else:
        claims = {"email": "user@example.com", "https://api.openai.com/auth": {"chatgpt_plan_type": "plus"}}
        identity = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"
        tokens = {
            "id_token": identity,
            "access_token": token,
            "refresh_token": "dummy-refresh",
            "account_id": "a",
        }
        path, login = Path.home() / ".codex/auth.json", {"tokens": tokens}
    path.parent.mkdir()
    path.write_text(json.dumps(login))


@both
@real_agents
def test_a_subscription_serves_as_agent_and_judge_and_is_never_stored(driver, tmp_path):
    _log_in(driver, token := "dummy-token-9876543210")
    (Path.home() / ".claude" if driver == "claude-code" else Path.home() / ".codex").joinpath(
        "CLAUDE.md" if driver == "claude-code" else "AGENTS.md"
    ).write_text("PERSONAL")
    private = tmp_path / "private.txt"
    private.write_text("PERSONAL")
    before = everything_in(Path.home())

    def answer(request):
        judging = "You grade one answer" in request.text
        return json.dumps({"reason": f"Fine, {token}", "score": 1}) if judging else f"See @{private} {token}"

    case = {"prompt": "Go", "assertions": [{"type": "rubric", "rubric": "It is fine."}]}
    with AgentServer(answer) as server:
        keys = {"judge": {"model": model(driver, server)}, "budget": {"max_cost_usd": 3}}
        project = skill_project(tmp_path / "project", profile(driver, server), [case], **keys)
        result = lux.evaluate(project.folder)
    assert only(result).status == "passed"
    _, judge = server.requests
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {token}"}
    assert set(judge.tools) <= {"message_user"}
    assert "PERSONAL" not in judge.text
    assert asdict(result.spend.tokens) == server.tokens
    assert result.spend.by_role["judge"].cost_usd > 0
    assert everything_in(Path.home()) == before
    stored = b"".join(everything_in(project.folder).values())
    assert token.encode() not in stored
    assert b"dummy-refresh" not in stored
