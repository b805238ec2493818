"""Whole skill campaigns on the real Claude Code and Codex, checked against the server's own bill."""

import json
import signal
import threading
from dataclasses import asdict
from decimal import Decimal

import lux
from tests.support.agent_server import AgentServer
from tests.support.cli_agents import both, profile, real_agents, skill_project, skill_text
from tests.support.project import finished

BETTER = "Use when: it's a changelog #1"


@real_agents
def test_claude_code_rewrites_a_description_and_the_gate_promotes_it(tmp_path):
    def answer(request):
        if "# Current text" in request.text:
            return f"FILE: SKILL.md\n```\n---\nname: notes\ndescription: {BETTER}\n---\n```"
        return request.load_skill("notes") if BETTER in request.text else "No skill fits."

    splits = ["train"] * 2 + ["validation"] + ["test"] * 6
    cases = [{"query": f"Sum up v{n}", "should_trigger": True, "split": s} for n, s in enumerate(splits)]
    with AgentServer(answer) as server:
        project = skill_project(
            tmp_path,
            profile("claude-code", server, max_turns=1),
            cases,
            subject={"root": "notes", "tune": "description"},
            optimizer="reflective",
            budget={"max_cost_usd": 50, "max_candidates": 1},
            concurrency=2,
        )
        result = lux.run(project.folder)
    assert result.decision.outcome == "promoted", result.decision.reason
    winner = next(each for each in result.candidates if each.id == result.decision.winner)
    assert winner.files == {"SKILL.md": skill_text(json.dumps(BETTER))}
    audit = lux.audit(project.folder)
    assert audit.ok
    assert asdict(audit.spend.tokens) == server.tokens
    assert audit.spend.by_role["proposal"].calls == sum("# Current text" in r.text for r in server.requests)


@both
@real_agents
def test_after_kill_9_each_agent_run_is_in_doubt_at_its_reservation(driver, tmp_path):
    both_waiting, killed = threading.Barrier(3), threading.Event()
    lost = []

    def answer(request):
        if not killed.is_set():
            lost.append(request)
            both_waiting.wait()
            threading.Event().wait()
        return "right" if "Knows the way" in request.text else "wrong"

    cases = [{"prompt": f"Go {n}", "expected": "right", "split": "validation"} for n in range(2)]
    with AgentServer(answer) as server:
        codex = {"config": {"features.omit_skill_descriptions": False}} if driver == "codex" else {}
        agent = profile(driver, server, max_cost_usd=0.25, **codex)
        project = skill_project(tmp_path, agent, cases, variants={"no-skill": None}, concurrency=2)
        project.write("notes/SKILL.md", skill_text("Knows the way."))
        process = project.start("run")
        try:
            both_waiting.wait(timeout=120)
        finally:
            process.kill()
        finished(process, -signal.SIGKILL)
        killed.set()
        result = lux.run(project.folder)
    assert (result.status, result.decision.outcome) == ("completed", "kept_baseline")
    assert {each.id: each.scores["validation"].mean for each in result.candidates} == {
        "baseline": 1,
        "no-skill": 0,
    }
    audit = lux.audit(project.folder)
    assert audit.ok
    assert (len(lost), audit.spend.in_doubt_calls, audit.spend.in_doubt_usd) == (2, 2, Decimal("0.5"))
    assert asdict(audit.spend.tokens) == server.tokens
