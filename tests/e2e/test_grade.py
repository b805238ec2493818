import pytest

import lux
from tests.support.judged import RUBRIC, calls, echo_and_judge, graded_by, judged_project
from tests.support.project import adder, adding_project, money
from tests.support.server import BillingServer

ODD = graded_by(RUBRIC | {"rubric": "The reply is odd."})


@pytest.fixture
def server():
    with BillingServer(echo_and_judge) as server:
        yield server


def test_an_old_run_is_regraded_in_a_run_of_its_own(tmp_path, server):
    project = judged_project(tmp_path, server)
    old = lux.evaluate(project.folder)
    journal, bill = (old.run_dir / "journal.jsonl").read_bytes(), server.bill
    project.write("prompt.md", "Another prompt, which `lux eval` would pay for.\n")
    project.campaign(defaults=ODD, profiles={"main": {"model": server.model(api_key_env="NO_SUCH_KEY")}})
    new = project.lux("grade", old.run, "--json", code=1).json
    assert [unit["status"] for unit in new["results"]] == ["failed", "passed"] * 3
    assert (new["regraded"], len(new["changes"])) == (old.run, 6)
    assert (list(new["spend"]["by_role"]), len(server.requests)) == (["judge"], 18)
    assert money(new["spend"]["cost_usd"]) == server.bill - bill
    assert [u["metrics"]["cost_usd"] for u in new["results"]] == [u.metrics["cost_usd"] for u in old.results]
    assert (old.run_dir / "journal.jsonl").read_bytes() == journal
    assert lux.audit(old.run_dir).ok
    assert lux.audit(new["run_dir"]).ok
    assert (lux.grade(project.folder).run, len(server.requests)) == (new["run"], 18)


def test_the_budget_pauses_it_and_resuming_calls_no_subject(tmp_path, server):
    project = judged_project(tmp_path, server)
    lux.evaluate(project.folder)
    project.campaign(defaults=ODD, budget={"max_judge_calls": 4})
    paused = lux.grade(project.folder)
    assert (paused.status, paused.summary.cancelled) == ("paused", 2)
    project.campaign(budget=None)
    resumed = lux.resume(project.folder)
    assert (resumed.run, resumed.status, resumed.spend.calls) == (paused.run, "completed", 6)
    assert len(calls(server, "subject")) == 6


def test_a_corrected_answer_counts_and_a_changed_input_is_left_out(tmp_path, server):
    project = judged_project(tmp_path, server, defaults={"prompt": "{{ text }}"})
    project.cases([{"text": "1", "expected": "one"}, {"text": "2", "expected": "2"}])
    lux.evaluate(project.folder)
    project.cases([{"text": "3", "expected": "2"}, {"text": "1", "expected": "1"}])
    result = lux.grade(project.folder)
    assert [(unit.output, unit.status) for unit in result.results] == [("1", "passed")]
    assert any("1 of 2 cases are left out" in notice for notice in result.notices)


def test_every_candidate_of_a_tuning_run_is_regraded(tmp_path, server):
    server.answer = adder
    project = adding_project(tmp_path, server, cases=30, variants={"good": 100})
    old = lux.run(project.folder)
    paid = len(server.requests)
    project.campaign(defaults=graded_by({"type": "contains", "value": "no idea"}))
    result = lux.grade(old.run_dir)
    assert len(result.results) == paid == len(server.requests)
    assert {(each.candidate, each.split) for each in result.scores} == {
        (candidate, split) for candidate in ("baseline", "good") for split in ("validation", "test")
    }
    assert all(each.after.mean == pytest.approx(1 - each.before.mean) for each in result.scores)
    assert lux.audit(result.run_dir).ok
    assert {unit.candidate for unit in lux.grade(old.run_dir, candidate="good").results} == {"good"}
    with pytest.raises(lux.InputError, match="Did you mean `good`"):
        lux.grade(old.run_dir, candidate="god")
