"""Every cap holds by the provider's own count, and every charge is exact."""

import time

import pytest

from lux.core.money import Usage
from tests.support.project import adder, money
from tests.support.server import BillingServer, Response
from tests.support.warm import warm_project

EVAL = ("eval", "campaign.yaml", "--json")


def answer(request):
    return '{"reason": "fine", "score": 1}' if request.model == "judge" else adder(request)


@pytest.fixture
def server():
    with BillingServer(answer) as server:
        yield server


def with_model(tmp_path, server, cases=1, budget=None, **model):
    profiles = {"main": {"model": server.model(**model)}}
    return warm_project(tmp_path, server, cases=cases, profiles=profiles, budget=budget)


def calls_to(name):
    return lambda server: sum(call.request.model == name for call in server.billed)


CAPS = {
    "max_cost_usd": (0.02, lambda server: server.bill),
    "max_tokens": (9000, lambda server: sum(call.usage.total for call in server.billed)),
    "max_calls": (91, lambda server: len(server.billed)),
    "max_metric_calls": (71, calls_to("stand-in")),
    "max_judge_calls": (41, calls_to("judge")),
    "max_unpriced_calls": (41, calls_to("judge")),
}


@pytest.mark.parametrize("kills", [0, 2])
@pytest.mark.parametrize("cap", CAPS)
def test_each_cap_holds_at_high_concurrency_and_across_kills(tmp_path, server, cap, kills):
    limit, used = CAPS[cap]
    unpriced = {"price": None} if cap == "max_unpriced_calls" else {}
    project = warm_project(
        tmp_path,
        server,
        cases=100,
        concurrency=64,
        judge={"model": server.model(name="judge", max_output_tokens=16, **unpriced)},
        defaults={"prompt": "{{ text }}", "assertions": [{"type": "rubric", "rubric": "It is right."}]},
    )
    server.delay = 0.05
    # Each kill may leave all that the cap allows in doubt, so the cap is reached in steps.
    for step in range(kills):
        project.campaign(budget={cap: type(limit)(limit * (step + 1) / 3)})
        project.kill_at(server, len(server.requests) + 10)
        assert used(server) <= money(limit) * (step + 1) / 3
    project.campaign(budget={cap: limit})
    ran = project.lux("run", "campaign.yaml", code=3)
    assert (ran.stdout + ran.stderr).count("The budget ran out") == 1
    assert f"`budget.{cap}`" in ran.stdout + ran.stderr
    assert 0 < used(server) <= money(limit)
    if not kills:
        assert server.most_in_flight > 30
        # Little of the cap is left unused: one call's worst case at most.
        assert used(server) == limit if cap.endswith("calls") else used(server) > 0.7 * limit
    project.campaign(budget=None)
    project.finish()
    spend = project.audit()["spend"] if unpriced else project.check_bill(server.bill)
    assert spend["calls"] - spend["in_doubt_calls"] == 200


def test_proposal_calls_are_capped_across_a_kill(tmp_path, server):
    def propose(request):
        if request.model != "proposer":
            return adder(request)
        return Response("No change.", delay=600 * (calls_to("proposer")(server) == 1))

    server.answer = propose
    optimizer = {"type": "reflective", "model": server.model(name="proposer")}
    project = warm_project(
        tmp_path, server, cases=60, concurrency=64, optimizer=optimizer, budget={"max_proposal_calls": 9}
    )
    process = project.start("run", "campaign.yaml")
    while calls_to("proposer")(server) < 2 and process.poll() is None:
        time.sleep(0.01)
    process.kill()
    process.communicate()
    project.finish()
    spend = project.check_bill(server.bill)
    assert 2 < calls_to("proposer")(server) <= spend["by_role"]["proposal"]["calls"] <= 9
    assert spend["in_doubt_calls"] >= 1


def test_wall_time_counts_the_time_before_a_kill(tmp_path, server):
    project = warm_project(tmp_path, server, cases=200, concurrency=64, budget={"max_wall_time": 60})
    server.delay = 600
    process = project.start("run", "campaign.yaml")
    server.wait_for(64)
    while b'"tick"' not in project.journal.read_bytes():
        time.sleep(0.05)
    process.kill()
    process.communicate()
    server.delay = 0
    project.campaign(budget={"max_wall_time": 1})
    assert "budget.max_wall_time" in project.run(code=3)["message"]
    assert len(server.requests) == 64
    project.campaign(budget={"max_wall_time": 60})
    project.finish()


def test_wall_time_cuts_short_the_wait_for_a_retry(tmp_path, server):
    server.answer = lambda request: Response(status=429, headers={"Retry-After": "290"})
    project = with_model(tmp_path, server, cases=20, budget={"max_wall_time": 1})
    assert "budget.max_wall_time" in project.run(code=3)["message"]


def test_a_small_cap_waits_for_calls_in_flight_before_it_gives_up(tmp_path, server):
    # Each call reserves about a cent and costs a five-hundredth of that.
    project = with_model(tmp_path, server, cases=50, budget={"max_cost_usd": 0.025}, max_output_tokens=1000)
    assert project.run()["spend"]["calls"] == 50
    assert server.most_in_flight <= 2


def test_a_dollar_cap_needs_a_price(tmp_path, server):
    project = with_model(tmp_path, server, budget={"max_cost_usd": 1}, price=None)
    assert "price: {input" in project.run(code=2)["error"]["message"]
    assert not server.requests


def test_a_cost_known_only_afterwards_overruns_by_at_most_a_call(tmp_path, server):
    profiles = {"app": {"driver": "python", "function": "app:f"}}
    project = warm_project(
        tmp_path, server, cases=99, concurrency=64, profiles=profiles, budget={"max_cost_usd": 10}
    )
    project.write("app.py", "import lux\ndef f(task):\n    return lux.Reply('1', cost_usd=3)\n")
    ran = project.lux("run", "campaign.yaml", "--json", code=3)
    assert (ran.json["spend"]["cost_usd"], ran.stderr.count("only after a call")) == (9, 1)


def test_a_bill_past_the_reservation_is_recorded_and_reported(tmp_path, server):
    huge = Usage(input=1_000_000, output=1)
    server.answer = lambda request: Response(adder(request), huge if request.number == 3 else None)
    project = warm_project(tmp_path, server, cases=9, concurrency=1, budget={"max_cost_usd": 1})
    paused = project.run(code=3)
    assert money(paused["spend"]["cost_usd"]) == server.bill > 2
    assert sum("Overrun" in notice for notice in paused["notices"]) == 1
    (candidate,) = paused["candidates"]
    assert (candidate["complete"], candidate["scores"]["all"]["n"], len(server.requests)) == (False, 3, 3)
    audit = project.audit()
    assert (audit["ok"], audit["overrun"]["calls"]) == (True, 1)


@pytest.mark.parametrize(("status", "text"), [(401, "Incorrect API key"), (402, "Insufficient credits")])
def test_a_bad_key_or_no_credit_pauses_at_once(tmp_path, server, status, text):
    server.answer = lambda request: Response(text, status=status)
    paused = with_model(tmp_path, server, cases=100).run(code=3)
    assert text in paused["message"]
    assert (paused["spend"]["calls"], paused["spend"]["refused_calls"]) == (0, len(server.requests))
    assert len(server.requests) <= 8


@pytest.mark.parametrize("accident", [{"drop": True}, {"delay": 600}])
def test_a_dropped_or_timed_out_call_is_in_doubt(tmp_path, server, accident):
    server.answer = lambda request: Response("1", **accident) if request.number == 1 else "1"
    project = with_model(tmp_path, server, timeout=1)
    project.lux(*EVAL)
    spend = project.check_bill(server.bill)
    assert (spend["calls"], spend["in_doubt_calls"]) == (2, 1)


def test_a_rate_limit_is_waited_out_and_charged_once(tmp_path, server):
    limited = Response(status=429, headers={"Retry-After": "1"})
    server.answer = lambda request: limited if request.number <= 2 else "1"
    project = with_model(tmp_path, server)
    result = project.lux(*EVAL).json
    assert (result["summary"]["passed"], result["spend"]["calls"], result["spend"]["refused_calls"]) == (
        1,
        1,
        2,
    )
    assert money(result["spend"]["cost_usd"]) == server.bill
    first, second, third = (record["t"] for record in project.records() if record["type"] == "attempt")
    assert min(second - first, third - second) >= 999


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize(("usage", "usd"), [((200, 800, 0, 0), "0.00056"), ((300, 600, 100, 50), "0.00147")])
def test_cached_tokens_are_counted_once_and_priced_exactly(tmp_path, server, provider, usage, usd):
    server.answer = lambda request: Response("1", Usage(*usage), model="stand-in-0925")
    project = with_model(tmp_path, server, provider=provider)
    spend = project.lux(*EVAL).json["spend"]
    assert (tuple(spend["tokens"].values()), spend["cost_usd"]) == (usage, float(usd))
    (settle,) = (record for record in project.records() if record["type"] == "settle")
    assert (settle["usd"], settle["price"]) == (usd, ["2", "0.2", "2.5", "10"])
    assert settle["model"] == "stand-in-0925"


@pytest.mark.parametrize(("cached", "usd"), [({"cache_read": 0.25}, 0.00025), ({}, 0.0025)])
def test_a_missing_price_for_cached_tokens_is_a_stated_assumption(tmp_path, server, cached, usd):
    server.answer = lambda request: Response("1", Usage(cache_read=1000))
    result = with_model(tmp_path, server, price={"input": 2.5, "output": 10, **cached}).lux(*EVAL).json
    assert result["spend"]["cost_usd"] == usd
    assert any("cache_read" in notice for notice in result["notices"]) == (not cached)


def test_an_ignored_output_limit_is_charged_and_names_the_other_field(tmp_path, server):
    server.answer = lambda request: Response("1", Usage(input=5, output=400))
    result = with_model(tmp_path, server, max_output_tokens=10).lux(*EVAL).json
    assert (result["spend"]["tokens"]["output"], money(result["spend"]["cost_usd"])) == (400, server.bill)
    (unsent,) = {"max_tokens", "max_completion_tokens"} - server.requests[0].body.keys()
    assert any(f"max_tokens_field: {unsent}" in notice for notice in result["notices"])


def test_a_reply_spent_on_reasoning_is_truncated_and_charged(tmp_path, server):
    server.answer = lambda request: Response("", Usage(input=5, output=16), finish="length")
    result = with_model(tmp_path, server, max_output_tokens=16).lux(*EVAL, code=1).json
    assert (result["results"][0]["status"], money(result["spend"]["cost_usd"])) == ("failed", server.bill)
    assert any(
        "truncated" in notice and "raise `max_output_tokens`" in notice for notice in result["notices"]
    )
