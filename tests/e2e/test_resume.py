"""Going on with a run pays only for what is missing."""

import json

import pytest

from tests.support.project import adder, money, sums
from tests.support.server import BillingServer, Response
from tests.support.warm import warm_project

RESUME = ("resume", "campaign.yaml", "--json")


@pytest.fixture
def server():
    with BillingServer(adder) as server:
        yield server


def kill_after(project, server, replies, answer=adder):
    """Needs a concurrency of 1. The call in flight is turned away late, so it is never billed."""
    server.answer = lambda r: answer(r) if r.number <= replies else Response(status=503, delay=600)
    project.kill_at(server, replies + 1)
    server.answer = answer


def asked(server, skill):
    return sum(call.request.system.startswith(f"skill {skill}") for call in server.billed)


def ten_validation_cases(tmp_path, server, **keys):
    project = warm_project(tmp_path, server, variants={"good": 100}, racing=False, **keys)
    project.cases(sums(10, split="validation"))
    return project


def test_a_kill_after_the_baseline_repeats_none_of_it(tmp_path, server):
    project = ten_validation_cases(tmp_path, server, concurrency=1)
    kill_after(project, server, 10)
    assert (asked(server, 30), asked(server, 100)) == (10, 0)
    before = project.audit("--by", "candidate")["groups"][0]
    project.lux(*RESUME)
    assert (asked(server, 30), asked(server, 100)) == (10, 10)
    assert project.audit("--by", "candidate")["groups"][0] == before


def test_the_first_cases_of_two_splits_are_two_units(tmp_path, server):
    server.answer = lambda request: "4"
    project = warm_project(tmp_path, server)
    project.cases(
        [
            {"text": "2+2", "expected": "4", "split": "train"},
            {"text": "3+3", "expected": "6", "split": "validation"},
        ]
    )
    for split, score in (("train", 1), ("validation", 0)):
        ran = project.lux("eval", "campaign.yaml", "--json", "--split", split, code=1 - score)
        assert [unit["score"] for unit in ran.json["results"]] == [score]
    assert [request.user for request in server.requests] == ["2+2", "3+3"]


def test_an_outage_is_no_score_and_a_real_zero_stays(tmp_path, server):
    down = Response(status=503, headers={"Retry-After": "0"})
    server.answer = lambda request: down if request.user == "0 + 1" else "wrong"
    project = warm_project(
        tmp_path, server, cases=2, profiles={"main": {"model": server.model(max_retries=1)}}
    )
    paused = project.lux("eval", "campaign.yaml", "--json", code=3).json
    assert [(u["status"], u["score"]) for u in paused["results"]] == [("errored", None), ("failed", 0)]
    assert (paused["stop_reason"], len(server.requests)) == ("errors", 3)
    server.answer = adder
    result = project.lux(*RESUME, code=1).json
    assert [(u["status"], u["score"]) for u in result["results"]] == [("passed", 1), ("failed", 0)]
    assert len(server.requests) == 4


def test_a_raised_cap_runs_only_the_missing_units(tmp_path, server):
    project = ten_validation_cases(tmp_path, server, budget={"max_calls": 7})
    project.cases(sums(5, split="validation"))
    paused = project.run(code=3)
    assert (asked(server, 30), asked(server, 100)) == (5, 2)
    assert [candidate["complete"] for candidate in paused["candidates"]] == [True, False]
    project.campaign(budget={"max_calls": 10})
    result = project.lux(*RESUME).json
    assert (result["run"], result["units"]) == (paused["run"], {"run": 3, "reused": 7, "errored": 0})
    assert len(server.requests) == 10


def test_spend_before_a_kill_counts_in_the_report_and_against_the_cap(tmp_path, server):
    # A call costs a dollar, and can cost no more.
    model = server.model(price={"input": 0, "output": 1_000_000}, max_output_tokens=1)
    project = warm_project(tmp_path, server, cases=9, concurrency=1, profiles={"main": {"model": model}})
    kill_after(project, server, 3)
    project.campaign(budget={"max_cost_usd": 5})
    paused = project.lux(*RESUME, code=3).json
    assert (paused["spend"]["cost_usd"], paused["spend"]["in_doubt_usd"], len(server.billed)) == (4, 1, 4)
    assert "$5.00 of $5.00" in paused["message"]


def test_a_torn_last_line_is_set_aside_before_anything_is_appended(tmp_path, server):
    project = warm_project(tmp_path, server, cases=9, budget={"max_calls": 3})
    project.run(code=3)
    for calls, code in ((6, 3), (9, 0)):
        *whole, last = project.journal.read_bytes().splitlines(keepends=True)
        project.journal.write_bytes(b"".join(whole) + last[:40])
        assert "torn" in project.audit()["notices"][0]
        project.campaign(budget={"max_calls": calls})
        project.lux(*RESUME, code=code)
        assert project.journal.with_name(f"torn-after-{len(whole)}.txt").read_bytes() == last[:40]
        assert project.check_bill(server.bill)["calls"] == len(server.requests) == calls


def test_damage_in_the_middle_stops_with_file_and_line(tmp_path, server):
    project = warm_project(tmp_path, server, cases=9, budget={"max_calls": 6})
    project.run(code=3)
    lines = project.journal.read_bytes().splitlines(keepends=True)
    project.journal.write_bytes(damaged := b"".join([*lines[:4], lines[4][:40], b"\n", *lines[5:]]))
    project.campaign(budget=None)
    for command in ("run", "resume"):
        assert f"{project.journal}:5: " in project.lux(command, "campaign.yaml", code=4).stderr
    assert (project.status(), project.journal.read_bytes(), len(server.requests)) == ("damaged", damaged, 6)


@pytest.mark.parametrize("lost", ["store.sqlite*", "runs/*/journal.jsonl"])
def test_a_run_that_lost_its_store_or_its_journal_does_not_pay_again(tmp_path, server, lost):
    project = warm_project(tmp_path, server, cases=9, concurrency=1)
    kill_after(project, server, 5)
    for path in (tmp_path / ".lux").glob(lost):
        path.unlink()
    assert "--fresh" in project.run(code=4)["error"]["message"]
    assert len(server.billed) == 5
    assert project.run("--fresh")["run"].endswith("-2")


def test_resume_goes_by_the_snapshot_but_by_the_present_budget(tmp_path, server):
    project = warm_project(tmp_path, server, cases=9, budget={"max_calls": 3})
    run = project.run(code=3)["run"]
    project.write("prompt.md", "skill 99")
    (tmp_path / "cases.csv").unlink()
    project.campaign(seed=7, budget={"max_calls": 5})
    assert project.lux("resume", run, "--json", code=3).json["spend"]["calls"] == 5
    project.write("campaign.yaml", "budget: [")
    paused = project.lux("resume", run, "--json", code=3).json
    assert any("keeps the budget" in notice for notice in paused["notices"])
    assert asked(server, 30) == len(server.requests) == 5


def test_a_completed_run_is_shown_again_for_nothing(tmp_path, server):
    project = warm_project(tmp_path, server, cases=60, variants={"good": 100})
    first, journal = project.run(), project.journal.read_bytes()
    again = project.lux(*RESUME).json
    assert (again["decision"], again["head"]) == (first["decision"], first["head"])
    assert (project.journal.read_bytes(), money(again["spend"]["cost_usd"])) == (journal, server.bill)


@pytest.mark.parametrize("spec", [None, {"id": 7}])
def test_damaged_settings_are_named(tmp_path, server, spec):
    project = warm_project(tmp_path, server, cases=3, budget={"max_calls": 1})
    run = project.run(code=3)["run"]
    path = project.journal.with_name("settings.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"spec": spec}) if spec else "{")
    assert "settings.json is damaged" in project.lux("resume", run, code=4).stderr
