"""What the driver makes of streams that the real program cannot be made to write on demand."""

import json

import pytest

import lux
from lux.core.money import Usage
from tests.support.cli_agents import skill_project

CASE = {"prompt": "Go", "expected": "Done."}


def result(cost=0.01, tokens=10, **keys):
    used = {"m": {"inputTokens": tokens, "outputTokens": 1}}
    line = {"type": "result", "subtype": "success", "result": "Done."}
    return line | {"total_cost_usd": cost, "modelUsage": used} | keys


def uses(name, id, **given):
    use = {"type": "tool_use", "id": id, "name": name, "input": given}
    return {"type": "assistant", "message": {"id": "m1", "content": [use], "usage": {"input_tokens": 999}}}


def evaluated(claude, folder, cases=(CASE,), **keys):
    return lux.evaluate(skill_project(folder, claude.profile | keys, list(cases), concurrency=1).folder)


def test_our_skill_counts_after_bash_and_another_skill(claude, tmp_path):
    others = [uses("Bash", "a", command="ls"), "not JSON", uses("Skill", "b", skill="notes-old")]
    ours = uses("Skill", "c", skill="notes")
    cases = [{"query": "Go", "should_trigger": True}]
    claude.script(turns=[[*others, ours, ours, result()]])
    found = evaluated(claude, tmp_path / "a", cases)
    assert (found.results[0].status, found.results[0].metrics["tool_calls"]) == ("passed", 3)
    assert found.spend.tokens == Usage(input=10, output=1)
    claude.script(turns=[[*others, result()]])
    assert evaluated(claude, tmp_path / "b", cases).results[0].status == "failed"


def test_a_program_that_reads_stdin_to_its_end_gets_the_whole_prompt(claude, tmp_path):
    claude.script(turns=[[result()]])
    prompt = "--help é\n" * 30_000
    assert evaluated(claude, tmp_path, [CASE | {"prompt": prompt}], timeout=60).results[0].status == "passed"
    assert claude.calls[0]["prompt"] == prompt


@pytest.mark.parametrize(("version", "cost", "tokens"), [("2.1.277", 0.32, 12), ("2.1.99", 0.62, 22)])
def test_a_resumed_turn_carries_its_totals_only_on_new_versions(claude, tmp_path, version, cost, tokens):
    claude.script(version, turns=[[result(0.30, 10)], [result(0.32, 12)]])
    spend = evaluated(claude, tmp_path, [{"turns": ["One", "Two"], "expected": "Done."}]).spend
    assert (spend.cost_usd, spend.tokens.input) == (cost, tokens)
    limits = [call["argv"][call["argv"].index("--max-budget-usd") + 1] for call in claude.calls]
    assert limits == ["1", "0.7"]


def test_no_skill_tool_is_a_set_up_error_and_no_trigger_rate(claude, tmp_path):
    claude.script(turns=[[{"type": "system", "subtype": "init", "tools": ["Bash"]}, result()]])
    found = evaluated(claude, tmp_path, [{"query": f"Go {n}", "should_trigger": n < 3} for n in range(6)])
    assert found.status == "paused"
    assert "without its Skill tool" in found.message
    assert (found.summary.passed, found.summary.failed, found.triggering) == (0, 0, ())
    assert len(claude.calls) == 1


@pytest.mark.parametrize(
    ("lines", "cost", "in_doubt"),
    [
        ([uses("Bash", "a")], 0, 1),
        ([uses("Bash", "a"), result(0, subtype="error_during_execution", is_error=True)], 0, 1),
        ([uses("Bash", "a"), result(0.2, is_error=True, api_error_status=529)], 0.2, 0),
        ([result(0, is_error=True, result="You've hit your limit", api_error_status=429)], 0, 0),
        (["error: unknown option"], 0, 0),
    ],
)
def test_an_accident_is_no_score_and_is_charged_as_far_as_known(claude, tmp_path, lines, cost, in_doubt):
    claude.script(turns=[lines], exit=1)
    found = evaluated(claude, tmp_path)
    attempts = len(claude.calls)
    assert (found.status, found.results[0].score) == ("paused", None)
    assert found.spend.cost_usd == attempts * cost
    assert found.spend.in_doubt_usd == attempts * in_doubt


def test_the_version_is_in_the_key(claude, tmp_path):
    assert [evaluated(claude, tmp_path).units.run for _ in range(2)] == [1, 0]
    claude.script("2.2.0")
    assert evaluated(claude, tmp_path).units.run == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"command": "nowhere"}, "Cannot find `nowhere`. Install Claude Code"),
        ({"api_key_env": "UNSET_KEY"}, r"\$UNSET_KEY is not set"),
        ({"base_url": "localhost"}, "whole URL"),
        ({"max_cost_usd": 0}, "max_cost_usd"),
        ({"driver": "codex", "answerer": "terminal"}, "never stops to ask"),
    ],
)
def test_bad_settings_are_refused_before_any_call(claude, tmp_path, keys, message):
    with pytest.raises(lux.LuxError, match=message):
        evaluated(claude, tmp_path, **keys)
    assert claude.calls == []


def test_a_missing_or_stale_login_says_what_to_do(claude, tmp_path, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(lux.LuxError, match=r"has no login.*claude setup-token"):
        evaluated(claude, tmp_path)
    (folder := claude.folder / "home/.claude").mkdir()
    login = {"claudeAiOauth": {"accessToken": "dummy-token-1", "expiresAt": 1000}}
    (folder / ".credentials.json").write_text(json.dumps(login))
    with pytest.raises(lux.LuxError, match="ran out"):
        evaluated(claude, tmp_path)
