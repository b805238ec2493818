import pytest

import lux
from tests.support.judged import RUBRIC, answer_in, calls, echo_and_judge, graded_by, judged_project
from tests.support.project import money
from tests.support.server import BillingServer, Response

HOLDS_1 = {"type": "contains", "value": "1"}


@pytest.fixture
def server():
    with BillingServer(echo_and_judge) as server:
        yield server


def passed(result):
    return [unit.case for unit in result.results if unit.status == "passed"]


def test_the_judges_spend_is_counted_once_and_apart(tmp_path, server):
    project = judged_project(tmp_path, server)
    result = lux.evaluate(project.folder)
    for role in ("subject", "judge"):
        billed = [call for call in server.billed if call.request.model == role]
        assert result.spend.by_role[role].calls == len(billed) == 6
        assert money(result.spend.by_role[role].cost_usd) == sum(call.cost for call in billed)
        metric = "tokens" if role == "subject" else "judge_tokens"
        assert sum(unit.metrics[metric] for unit in result.results) == sum(c.usage.total for c in billed)
    assert money(lux.evaluate(project.folder).spend.cost_usd) == server.bill


def test_the_judge_is_checked_at_the_start_only_if_a_case_uses_it(tmp_path, server, monkeypatch):
    monkeypatch.delenv("JUDGE_KEY", raising=False)
    project = judged_project(tmp_path, server, judge={"model": server.model(api_key_env="JUDGE_KEY")})
    with pytest.raises(lux.InputError, match="JUDGE_KEY"):
        lux.evaluate(project.folder)
    assert not server.requests
    project.campaign(defaults=graded_by(HOLDS_1))
    assert passed(lux.evaluate(project.folder)) == ["c1"]


def test_editing_an_assertion_or_the_judge_calls_no_subject(tmp_path, server):
    project = judged_project(tmp_path, server)
    assert passed(lux.evaluate(project.folder)) == ["c0", "c2", "c4"]
    project.campaign(defaults=graded_by(RUBRIC | {"threshold": 0}))
    assert len(passed(lux.evaluate(project.folder))) == len(calls(server, "judge")) == 6
    project.campaign(defaults=graded_by(RUBRIC | {"rubric": "The reply is odd."}))
    assert passed(lux.evaluate(project.folder)) == ["c1", "c3", "c5"]
    project.campaign(judge={"model": server.model(name="other")})
    lux.evaluate(project.folder)
    assert [len(calls(server, name)) for name in ("subject", "judge", "other")] == [6, 12, 6]


def test_running_and_grading_overlap(tmp_path, server):
    lux.evaluate(judged_project(tmp_path, server, cases=12, concurrency=2).folder)
    assert calls(server, "judge")[0].number < calls(server, "subject")[-1].number


def test_skip_judge_marks_rubrics_as_skipped(tmp_path, server):
    project = judged_project(tmp_path, server, defaults=graded_by(HOLDS_1, RUBRIC), judge=None)
    ran = project.lux("eval", "--skip-judge", "--json", code=1)
    results = ran.json["results"]
    assert "Rubrics are skipped on 6 of 6 cases" in ran.stderr
    assert [unit["case"] for unit in results if unit["status"] == "passed"] == ["c1"]
    assert {(unit["assertions"][1]["state"], unit["assertions"][1]["passed"]) for unit in results} == {
        ("skipped", None)
    }
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    ("reply", "said"),
    [("Looks fine to me", "Looks fine to me"), (Response('{"reason": "It is', finish="length"), "cut off")],
)
def test_a_broken_judge_pauses_and_only_the_judge_is_asked_again(tmp_path, server, reply, said):
    def broken_on_2(request):
        return reply if request.model == "judge" and answer_in(request) == "2" else echo_and_judge(request)

    server.answer = broken_on_2
    paused = lux.evaluate(judged_project(tmp_path, server).folder)
    assert (paused.status, paused.summary.errored, paused.results[2].score) == ("paused", 1, None)
    assert said in paused.message
    assert len(calls(server, "judge")) == 7
    server.answer = echo_and_judge
    resumed = lux.resume(paused.run_dir)
    assert (resumed.status, passed(resumed)) == ("completed", ["c0", "c2", "c4"])
    assert (len(calls(server, "subject")), len(calls(server, "judge"))) == (6, 8)
    assert money(resumed.spend.cost_usd) == server.bill


def test_a_unit_with_no_judge_has_used_no_judge_tokens(tmp_path, server):
    limit = {"constraints": [{"metric": "judge_tokens", "max": 0}]}
    project = judged_project(
        tmp_path, server, cases=20, defaults=graded_by(HOLDS_1), variants={"v": "v.md"}, objectives=limit
    )
    project.write("v.md", "Say the number.\n")
    assert lux.run(project.folder).decision.winner == "baseline"
    project.campaign(defaults=graded_by(RUBRIC))
    assert lux.run(project.folder).decision.outcome == "none_eligible"
    assert {
        unit.metrics["judge_tokens"] for unit in lux.evaluate(project.folder, skip_judge=True).results
    } == {0}
