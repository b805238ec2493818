import shutil
import sys
from pathlib import Path

import pytest

import lux
from tests.support.judged import RUBRIC, answer_in, calls, echo_and_judge, graded_by, judged_project
from tests.support.project import Project, money
from tests.support.server import BillingServer


@pytest.fixture
def server():
    def answer(request):
        return (
            "Name the rule.\n```\nThe reply is even.\n```"
            if "# Your task" in request.user
            else echo_and_judge(request)
        )

    with BillingServer(answer) as server:
        yield server


def grader_project(folder, server, count=8, judge=(), **keys):
    project = Project(folder)
    project.write("rubric.md", "The reply is fine.\n")
    project.cases(
        [{"prompt": f"Say {n}", "output": n, "label": "fail" if n % 2 else "pass"} for n in range(count)]
    )
    profile = {"driver": "judge", "model": server.model(name="judge", max_output_tokens=200), **dict(judge)}
    project.campaign(**{"subject": "rubric.md", "defaults": None, "profiles": {"judge": profile}} | keys)
    return project


def test_tuning_raises_agreement_with_no_call_to_the_subject(tmp_path, server):
    agent = judged_project(
        tmp_path / "agent", server, cases=70, defaults=graded_by({"type": "run-succeeded"})
    )
    for unit in lux.evaluate(agent.folder).results:
        even = int(unit.output) % 2 == 0
        lux.annotate(unit.locator, passed=even, note="Parity.", by="model", state_dir=agent.folder / ".lux")
    bill = server.bill
    keys = {
        "cases": {"labels": "../agent"},
        "optimizer": "reflective",
        "promotion": {"metric": "grader.kappa"},
    }
    result = lux.run(grader_project(tmp_path / "grader", server, **keys).folder)
    assert (result.decision.outcome, result.decision.gain.estimate) == ("promoted", 1)
    assert "approximate" in result.decision.gain.method
    before, after = (each.metrics for each in result.agreement if each.split == "test")
    assert (before["grader.kappa"], before["grader.false_positive_rate"]) == (0, 1)
    assert before["grader.agreement"] < after["grader.agreement"] == 1
    assert (len(calls(server, "subject")), set(result.spend.by_role)) == (70, {"judge", "proposal"})
    assert money(result.spend.cost_usd) == server.bill - bill
    assert "Parity." in next(request.user for request in server.requests if "# Your task" in request.user)
    said = "\n".join(result.notices)
    assert "`baseline`, the judge `judge` passes everything" in said
    assert said.count("passes everything") == 1
    assert "70 of 70 labels are model-labelled" in said
    assert lux.audit(result.run_dir).ok


def test_the_judge_is_asked_exactly_as_a_rubric_assertion_asks(tmp_path, server):
    text = "The reply is even, like {{ expected }} and unlike {{ secret }}."
    agent = judged_project(
        tmp_path / "agent", server, hidden=["secret"], defaults=graded_by(RUBRIC | {"rubric": text})
    )
    agent.cases([{"text": "2", "expected": "4", "secret": "{{ text }}"}])
    (unit,) = lux.evaluate(agent.folder).results
    lux.annotate(unit.locator, passed=True, state_dir=agent.folder / ".lux")
    grader = grader_project(tmp_path / "grader", server, cases={"labels": "../agent/.lux"})
    grader.write("rubric.md", f"{text}\n")
    lux.evaluate(grader.folder)
    by_assertion, by_campaign = calls(server, "judge")
    assert by_assertion.body == by_campaign.body


def test_no_verdict_is_a_disagreement_and_the_plan_allows_for_re_asks(tmp_path, server):
    odd_ones = {"0": '{"reason": "?", "abstain": true}', "1": "Looks fine to me"}
    server.answer = lambda request: odd_ones.get(answer_in(request)) or echo_and_judge(request)
    project = grader_project(tmp_path, server)
    project.write("rubric.md", "The reply is even.")
    most = lux.plan(project.folder).calls.max
    result = lux.evaluate(project.folder)
    assert (result.status, result.summary.failed) == ("completed", 2)
    assert result.spend.by_role["judge"].calls == 9 <= most
    assert sum(unit.metrics["judge_tokens"] for unit in result.results) == result.spend.tokens.total
    assert result.agreement[0].metrics == {
        **dict.fromkeys(
            [f"grader.{name}" for name in ("agreement", "coverage", "recall", "precision", "f1")], 0.75
        ),
        **dict.fromkeys(
            ["grader.false_positive_rate", "grader.false_negative_rate", "grader.score_error"], 0.25
        ),
        "grader.abstention": 0.125,
        "grader.kappa": 0.5,
    }
    assert lux.diagnose(project.folder).confusion[0].counts == {
        "fail": {"fail": 3, "no verdict": 1},
        "pass": {"no verdict": 1, "pass": 3},
    }


def test_another_threshold_rereads_the_stored_verdicts(tmp_path, server):
    server.answer = lambda request: (
        f'{{"reason": "", "score": {0.6 if int(answer_in(request)) % 2 else 0.9}}}'
    )
    assert lux.evaluate(grader_project(tmp_path, server).folder).summary.failed == 4
    assert lux.evaluate(grader_project(tmp_path, server, judge={"threshold": 0.8}).folder).summary.failed == 0
    assert len(server.requests) == 8


def test_a_search_ends_in_time_for_a_cap_on_judge_calls(tmp_path, server):
    server.answer = lambda r: f"```\nRule {r.number}.\n```" if "# Your task" in r.user else echo_and_judge(r)
    project = grader_project(tmp_path, server, 40, optimizer="reflective", budget={"max_judge_calls": 110})
    result = lux.run(project.folder)
    assert (result.status, result.stop_reason) == ("completed", "budget")


def test_faults_come_at_once(tmp_path, server):
    constraint = {"metric": "grader.f1", "min": 0.5, "confidence": "hoeffding"}
    project = grader_project(tmp_path, server, optimizer="demos", objectives={"constraints": [constraint]})
    project.write("rubric.md", "It is not {{ label }}.")
    project.write("cases.csv", "prompt,output,label\na,b,good\nc,d,pass\n")
    with pytest.raises(lux.InputError) as raised:
        lux.run(project.folder)
    for words in ("no demos", "cases.csv:2: `good` is no label", "cases.csv:3: The rubric", "bounds a mean"):
        assert words in str(raised.value)


def test_grader_metrics_are_refused_in_other_campaigns(tmp_path, server):
    with pytest.raises(lux.InputError, match="only measured in a grader campaign"):
        lux.run(judged_project(tmp_path, server, promotion={"metric": "grader.kappa"}).folder)


def test_the_example_needs_no_key(tmp_path):
    example = Path(__file__).parents[2] / "campaigns" / "judge"
    shutil.copytree(example, tmp_path / "judge", ignore=shutil.ignore_patterns(".lux"))
    ran = Project(tmp_path / "judge").lux("run")
    assert ran.stdout.startswith("Promoted: specific")
    assert "kappa" in ran.stdout
    assert "model-labelled" in ran.stderr


AGENT = "import pathlib, sys\npathlib.Path('notes.txt').write_text('Noted.')\nprint(sys.stdin.read())\n"


def test_an_agents_conversation_and_files_reach_the_judge_and_a_regrade(tmp_path, server):
    shown = {"sees": ["prompt", "conversation", "reply"], "files": ["*.txt"]}
    profile = {"driver": "subprocess", "command": [sys.executable, "agent.py"]}
    agent = judged_project(
        tmp_path / "agent",
        server,
        1,
        profiles={"main": profile},
        defaults=graded_by({"type": "run-succeeded"}),
    )
    agent.write("agent.py", AGENT)
    (unit,) = lux.evaluate(agent.folder).results
    lux.annotate(unit.locator, passed=True, state_dir=agent.folder / ".lux")
    agent.write("agent.py", "raise SystemExit(1)")
    agent.campaign(defaults=graded_by(RUBRIC | shown))
    assert lux.grade(agent.folder).summary.passed == 1
    grader = grader_project(tmp_path / "grader", server, judge=shown, cases={"labels": "../agent"})
    grader.write("rubric.md", RUBRIC["rubric"])
    lux.evaluate(grader.folder)
    by_assertion, by_campaign = calls(server, "judge")
    assert "Noted." in by_assertion.user
    assert by_assertion.body == by_campaign.body
    grader.campaign(cases="cases.csv")
    with pytest.raises(lux.InputError, match="no tool calls or files"):
        lux.evaluate(grader.folder)


def test_skip_judge_and_a_run_as_labels_are_refused_before_any_call(tmp_path, server):
    project = grader_project(tmp_path, server)
    with pytest.raises(lux.InputError, match="Leave out `--skip-judge`"):
        lux.evaluate(tmp_path, skip_judge=True)
    project.campaign(cases={"labels": "demo-eval-256750e2"})
    with pytest.raises(lux.InputError, match="not to one run"):
        lux.evaluate(tmp_path)
    assert not server.requests
