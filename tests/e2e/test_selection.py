"""Ranking, racing, the gate and the plan, on whole campaigns."""

import json
import random
import re
from pathlib import Path

import pytest

import lux
from tests.support.project import Project, adder, adding_project, sums
from tests.support.server import BillingServer

CAMPAIGNS = Path(__file__).parents[2] / "campaigns"


@pytest.fixture
def server():
    with BillingServer(adder) as server:
        yield server


def by_id(result):
    return {candidate.id: candidate for candidate in result.candidates}


def helped_by_examples(request):
    number = int(request.user.split()[0])
    right = random.Random(str(request.messages)).random() < (0.7 if len(request.messages) > 2 else 0.2)
    return str(number + right)


def halves(count):
    return [row | {"split": "validation" if n < count // 2 else "test"} for n, row in enumerate(sums(count))]


def test_twenty_equal_candidates_leave_the_baseline_and_show_the_interval(tmp_path, server):
    def coin(request):
        right = random.Random(request.system + request.user).random() < 0.5
        return str(int(request.user.split()[0]) + 1) if right else "no idea"

    server.answer = coin
    adding_project(tmp_path, server, cases=80, variants={f"v{n}": 50 for n in range(20)})

    decision = lux.run(tmp_path).decision

    assert (decision.outcome, decision.winner) == ("kept_baseline", "baseline")
    assert decision.finalist.startswith("v")
    assert decision.gain.lower < 0 < decision.gain.upper


def test_the_headline_comes_from_test_cases_and_both_scores_are_shown(tmp_path, server):
    def lucky_on_validation(request):
        number = int(request.user.split()[0])
        return str(number + 1) if number % 2 or ("lucky" in request.system and number < 10) else "no idea"

    server.answer = lucky_on_validation
    project = adding_project(tmp_path, server, variants={"lucky": 0})
    project.cases(halves(100))

    result = lux.run(tmp_path)

    scores = {id: {s: each.mean for s, each in c.scores.items()} for id, c in by_id(result).items()}
    assert scores == {"baseline": {"validation": 0.5, "test": 0.5}, "lucky": {"validation": 0.6, "test": 0.5}}
    assert (result.decision.outcome, result.decision.gain.estimate) == ("kept_baseline", 0)


def test_a_candidate_scored_on_one_case_of_four_cannot_win(tmp_path, server):
    project = adding_project(tmp_path, server, baseline=0, variants={"odd": 100}, max_error_rate=0.5)
    project.cases(halves(8))
    project.write("check.py", "def grade(run):\n    return {'no idea': 0.0, '1': 1.0}[run.output]\n")
    assertions = [{"type": "python", "function": "check:grade"}]
    project.campaign(defaults={"prompt": "{{ text }}", "assertions": assertions})

    screen = project.lux("run").stdout

    assert "1.00, 1 of 4 scored, 3 errors" in screen
    result = lux.run(tmp_path)
    assert (result.decision.winner, by_id(result)["odd"].rank, result.units.errored) == ("baseline", 2, 3)
    assert lux.audit(tmp_path).ok


def test_racing_saves_calls_and_decides_the_same_at_any_concurrency(tmp_path, server):
    variants = {"a": 5, "b": 10, "c": 15, "best": 95}
    results = []
    for name, keys in {
        "slow": {"concurrency": 1},
        "wide": {"concurrency": 64},
        "all": {"racing": False},
    }.items():
        adding_project(tmp_path / name, server, cases=160, variants=variants, **keys)
        results.append(lux.run(tmp_path / name))
    slow, wide, everything = results

    assert slow.decision == wide.decision == everything.decision
    assert slow.spend.calls == wide.spend.calls < everything.spend.calls - 100
    assert [c.id for c in slow.candidates if c.complete] == ["baseline", "best"]


def test_the_finalists_are_journaled_before_the_first_test_call(tmp_path, server):
    project = adding_project(tmp_path, server, variants={"a": 80, "b": 90}, promotion={"top_k": 2})

    result = lux.run(tmp_path)

    records = project.records()
    fixed = next(record for record in records if record["type"] == "finalists")
    first_test_call = next(record for record in records if record.get("split") == "test")
    assert fixed["value"]["finalists"] == ["b", "a"]
    assert fixed["seq"] < first_test_call["seq"]
    assert [(verdict.candidate, verdict.alpha) for verdict in result.verdicts] == [("b", 0.025)]


def test_each_new_finalist_is_another_look_with_less_risk_allowed(tmp_path, server):
    looks = []
    for skill in (70, 80, 90):
        adding_project(tmp_path, server, variants={"new": skill})
        result = lux.run(tmp_path)
        looks.append((result.decision.test_looks, result.verdicts[0].alpha))
    assert looks == [(1, 0.05), (2, 0.025), (3, pytest.approx(0.05 / 6))]


def test_an_eval_on_the_test_split_counts_as_a_look(tmp_path, server):
    adding_project(tmp_path, server, cases=40, variants={"peeked": 50, "good": 90})
    lux.evaluate(tmp_path, candidate="peeked", split="test")
    assert lux.run(tmp_path).decision.test_looks == 2


def test_more_repetitions_run_only_the_difference_and_n_still_counts_clusters(tmp_path, server):
    project = adding_project(tmp_path, server, variants={"good": 100})
    project.cases([row | {"cluster": f"c{n // 2}"} for n, row in enumerate(halves(40))])
    lux.run(tmp_path)
    paid = len(server.requests)

    project.campaign(repetitions={"search": 1, "promotion": 3})
    result = lux.run(tmp_path)

    assert len(server.requests) - paid == 2 * 20 * 2
    assert result.decision.gain.n == 10


def test_the_worst_profile_ranks(tmp_path, server):
    def fussy(request):
        return "no idea" if request.model == "fussy" and "uneven" in request.system else adder(request)

    server.answer = fussy
    profiles = {name: {"model": server.model(name=name)} for name in ("easy", "fussy")}
    adding_project(
        tmp_path, server, cases=60, baseline=10, variants={"uneven": 100, "steady": 45}, profiles=profiles
    )

    assert lux.run(tmp_path).decision.finalist == "steady"


def test_nothing_is_eligible_when_no_candidate_meets_a_constraint(tmp_path, server):
    objectives = {"constraints": [{"metric": "pass_rate", "min": 0.95}]}
    adding_project(tmp_path, server, cases=40, variants={"good": 60}, objectives=objectives)

    decision = lux.run(tmp_path).decision

    assert (decision.outcome, decision.winner, decision.gain) == ("none_eligible", None, None)


def test_a_metric_of_the_users_own_can_decide(tmp_path):
    project = Project(tmp_path)
    project.write("prompt.md", "9")
    project.write("calm.md", "1")
    project.cases(sums(80))
    project.write(
        "app.py",
        "import lux\n\ndef answer(task):\n"
        "    return lux.Reply('x', metrics={'rudeness': int(task.files['prompt.md'])})\n",
    )
    project.campaign(
        profiles={"app": {"driver": "python", "function": "app:answer"}},
        variants={"calm": "calm.md"},
        metrics={"rudeness": {"min": 0, "max": 10, "better": "lower"}},
        objectives={"minimize": ["rudeness"]},
        promotion={"metric": "rudeness"},
    )

    decision = lux.run(tmp_path).decision

    assert (decision.winner, decision.gain.estimate) == ("calm", 8)


def test_with_no_test_split_there_is_a_finalist_and_no_promotion(tmp_path, server):
    adding_project(tmp_path, server, cases=20, variants={"good": 100}, splits={"validation": 1})

    result = lux.run(tmp_path)

    assert (result.decision.outcome, result.decision.finalist) == ("kept_baseline", "good")
    assert any("no test split" in notice for notice in result.notices)


def test_a_small_test_split_is_pointed_out_first_and_a_gain_is_seen_but_not_confirmed(tmp_path, server):
    project = adding_project(tmp_path, server, baseline=50, variants={"good": 70})
    project.cases(halves(40))

    ran = project.lux("run")

    assert ran.stderr.startswith("Note: The test split (n = 20) is")
    screen = " ".join(ran.stdout.split())
    assert "not confirmed; about" in screen and "more test cases would settle it" in screen


def test_the_plan_spends_nothing_and_knows_what_is_paid_for(tmp_path, server):
    project = adding_project(tmp_path, server, variants={"good": 90}, racing=False)
    project.cases(halves(120))

    plan = project.lux("plan", "--json").json

    assert plan["cases"] == {"train": 0, "validation": 60, "test": 60}
    assert plan["calls"] == {"expected": 240, "max": 240, "reusable": 0}
    assert 0.1 < plan["detectable_gain"] < 0.25
    assert not server.requests and not (tmp_path / ".lux").exists()

    lux.evaluate(tmp_path)
    assert lux.to_json(lux.plan(tmp_path).calls) == {"expected": 180, "max": 180, "reusable": 60}
    assert lux.run(tmp_path).spend.calls == 180
    assert plan["cost_usd"]["expected"] / 3 < float(server.bill) < plan["cost_usd"]["max"]
    assert lux.to_json(lux.plan(tmp_path).calls) == {"expected": 0, "max": 0, "reusable": 240}


def test_the_plan_follows_the_optimisers_settings_and_no_run_passes_it(tmp_path, server):
    plans = []
    for candidates in (1, 5):
        folder = tmp_path / str(candidates)
        adding_project(folder, server, optimizer="demos", budget={"max_candidates": candidates})
        plans.append(lux.plan(folder))
        server.requests.clear()
        spend = lux.run(folder).spend
        assert 0 < len(server.requests) <= plans[-1].calls.max
        assert spend.cost_usd <= plans[-1].cost_usd.max
    assert plans[0].calls.max < plans[1].calls.max


@pytest.mark.parametrize("budget", [{"max_calls": 330}, {"max_cost_usd": 0.03}, {"max_tokens": 9000}])
def test_a_search_ends_in_time_to_pay_for_validation_and_the_gate(tmp_path, server, budget):
    server.answer = helped_by_examples
    adding_project(tmp_path, server, cases=150, optimizer="demos", budget=budget)

    result = lux.run(tmp_path)

    assert (result.status, result.stop_reason, result.decision.outcome) == ("completed", "budget", "promoted")


@pytest.mark.parametrize(("name", "winner"), [("variants", "detailed"), ("cheapest", "detailed")])
def test_the_example_campaigns_run_with_no_key(tmp_path, name, winner):
    decision = lux.run(CAMPAIGNS / "selection" / f"{name}.yaml", state_dir=tmp_path).decision
    assert (decision.outcome, decision.winner) == ("promoted", winner)


@pytest.mark.parametrize(
    ("cap", "optimizer"), [("max_tokens", "demos"), ("max_cost_usd", ["reflective", "demos"])]
)
def test_the_least_budget_advised_pays_for_finalists_with_examples(tmp_path, server, cap, optimizer):
    def answer(request):
        is_case = request.user[0].isdigit()
        return helped_by_examples(request) if is_case else f"```\nskill {len(request.user)}\n```"

    server.answer = answer
    project = adding_project(tmp_path, server, optimizer=optimizer, budget={cap: 0})
    project.cases([row | {"text": row["text"] + " please" * 40} for row in sums(60)])
    plan, paused = lux.plan(tmp_path), lux.run(tmp_path)
    assert f"The run will pause at once. {paused.message}" in plan.notices

    least = re.search(r"at least \$?([\d.]+)", paused.message)[1]
    project.campaign(budget={cap: json.loads(least)})

    assert not any("pause" in notice for notice in lux.plan(tmp_path).notices)
    result = lux.run(tmp_path)
    assert (result.status, result.decision.gain.n) == ("completed", plan.cases["test"])


def test_a_cap_on_calls_also_bounds_the_plans_dollars(tmp_path, server):
    project = adding_project(tmp_path, server, cases=40, variants={"good": 90})
    whole = lux.plan(tmp_path)
    project.campaign(budget={"max_calls": whole.calls.max // 10})

    most = lux.plan(tmp_path).cost_usd.max

    assert lux.run(tmp_path).spend.cost_usd <= most < whole.cost_usd.max / 9


def test_the_plan_allows_for_earlier_looks(tmp_path, server):
    adding_project(tmp_path, server, cases=60, variants={"a": 80, "b": 90})
    first = lux.plan(tmp_path)
    lux.evaluate(tmp_path, candidate="a", split="test")

    second = lux.plan(tmp_path)

    assert second.detectable_gain > first.detectable_gain
    assert any("look 2" in notice for notice in second.notices)


def test_a_test_split_that_can_show_no_worse_is_not_called_small(tmp_path, server):
    adding_project(tmp_path, server, cases=40, variants={"a": 80}, promotion={"min_gain": -0.5})
    plan = lux.plan(tmp_path)
    assert plan.detectable_gain < 0 and plan.notices == ()


def test_the_plan_knows_that_a_new_variant_does_not_pay_for_the_search_again(tmp_path, server):
    server.answer = helped_by_examples
    keys = {"cases": 60, "optimizer": "demos", "budget": {"max_candidates": 3}, "racing": False}
    adding_project(tmp_path, server, **keys)
    paid = lux.run(tmp_path).spend.calls
    adding_project(tmp_path, server, variants={"new": 0}, **keys)

    plan = lux.plan(tmp_path)

    assert (plan.calls.reusable, plan.calls.expected) == (paid, plan.cases["validation"] + plan.cases["test"])
    assert lux.run(tmp_path).spend.calls == plan.cases["validation"]


def test_extending_with_no_candidate_left_uses_up_no_look(tmp_path, server):
    server.answer = helped_by_examples
    project = adding_project(tmp_path, server, cases=60, optimizer="demos", budget={"max_candidates": 1})
    first = lux.run(tmp_path)

    screen = " ".join(project.lux("run", "--extend", code=3).stdout.split())

    assert "Raise `budget.max_candidates` above 1. Then use `lux run --extend` again." in screen
    assert "Keep the last decision: lux resume" in screen
    assert lux.plan(tmp_path).calls.max == 0
    assert lux.resume(tmp_path).decision == first.decision
    assert lux.audit(tmp_path).ok
