import asyncio

import pytest

from benchmarks.racing import measure
from lux.search.racing import barriers, race
from lux.search.ranking import finalists, rank
from lux.search.scorecard import Scorecard
from tests.support.scorecards import card, passing, rules

N = 64
HALF = [1.0, 0.0] * (N // 2)


def run(given, *cards, afford=None):
    """How many cases each candidate ran, and the finalists."""
    full = {c.candidate: c for c in cards}

    async def evaluate(names, upto):
        return {
            name: Scorecard(name, full[name].size, [o for o in full[name].outcomes if int(o.case[1:]) < upto])
            for name in names
        }

    raced = asyncio.run(race(list(full), N, evaluate, given, afford))
    return {name: len(c.clusters) for name, c in raced.items()}, finalists(rank(raced, N, given), given)


@pytest.mark.parametrize(("n", "expected"), [(0, [0]), (16, [16]), (17, [16, 17]), (100, [16, 32, 64, 100])])
def test_barriers(n, expected):
    assert barriers(n) == expected


def test_losers_leave_once_the_evidence_is_in_and_the_baseline_finishes():
    cards = [
        card("baseline", [0.0] * N),
        card("best", [1.0] * N),
        card("poor", HALF),
        card("fair", passing(7, 8) * 8),
        card("close", passing(31, 32) * 2),
    ]
    assert run(rules(), *cards) == ({"baseline": N, "best": N, "poor": 16, "fair": 32, "close": N}, ("best",))
    assert set(run(rules(racing=False), *cards)[0].values()) == {N}


def test_top_k_keeps_enough_for_the_finalists():
    cards = card("baseline", [0.0] * N), card("best", [1.0] * N), card("next", HALF), card("poor", [0.0] * N)
    done, chosen = run(rules(top_k=2), *cards)
    assert (done["poor"], chosen) == (16, ("best", "next"))


def test_one_that_could_win_by_minimize_is_not_dropped_on_score():
    done, chosen = run(
        rules(minimize=["tokens"]),
        card("baseline", [1.0] * N, tokens=10),
        card("late_saver", HALF, tokens=[4, 17] * 8 + [1] * 48),
        card("dear", HALF, tokens=30),
    )
    assert (done["dear"], chosen) == (16, ("late_saver",))


def test_a_leader_that_breaks_a_constraint_drops_nobody():
    done, chosen = run(
        rules({"metric": "tokens", "max": 10}),
        card("baseline", [0.0] * N, tokens=5),
        card("wordy", [1.0] * N, tokens=50),
        card("fair", HALF, tokens=5),
    )
    assert (done["fair"], chosen) == (N, ("fair",))


@pytest.mark.parametrize("baseline_tokens", [5, 50])
def test_the_dropped_finish_if_their_victor_proves_ineligible(baseline_tokens):
    _, chosen = run(
        rules({"metric": "tokens", "max": 10}),
        card("baseline", [0.0] * N, tokens=baseline_tokens),
        card("turns_wordy", [1.0] * N, tokens=[5] * 32 + [90] * 32),
        card("fair", HALF, tokens=5),
    )
    assert chosen == ("fair",)


def test_the_race_goes_by_the_worst_profile():
    done, chosen = run(
        rules(),
        card("baseline", {"a": [0.0] * N, "b": [0.0] * N}),
        card("lopsided", {"a": [1.0] * N, "b": [0.45] * 16 + [0.2] * 48}),
        card("even", {"a": [0.4] * N, "b": [0.4] * N}),
    )
    assert (done["even"], chosen) == (N, ("even",))


@pytest.mark.parametrize("racing", [True, False])
def test_the_budget_is_asked_before_each_stretch_best_first(racing):
    asked = []

    def afford(barrier, alive, done, upto):
        asked.append((barrier, alive, done, upto))
        return alive[:1] if done else alive[:3]

    scores = {"baseline": 0.5, "a": 0.51, "b": 0.52, "unpaid": 1.0}
    done, chosen = run(rules(racing=racing), *(card(k, [v] * N) for k, v in scores.items()), afford=afford)
    assert asked == [
        ("race/16", ["baseline", "a", "b", "unpaid"], 0, 16),
        ("race/32", ["b", "a", "baseline"], 16, 32),
        ("race/64", ["b", "baseline"], 32, 64),
    ]
    assert (done, chosen) == ({"baseline": N, "a": 16, "b": N}, ("b",))


def test_racing_saves_most_calls_in_a_spread_field_for_little_regret():
    cell = asyncio.run(measure("spread", candidates=8, cases=200, campaigns=30))
    assert cell.saved > 0.55
    assert cell.regret - cell.exhaustive_regret < 0.005
