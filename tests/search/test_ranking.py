import json
from dataclasses import asdict

from hypothesis import given, settings
from hypothesis import strategies as st

from lux.search.ranking import finalists, rank
from lux.search.scorecard import Scorecard
from tests.support.scorecards import card, passing, rules


def ranked(given, *cards, clusters=10):
    return {s.candidate: s for s in rank({c.candidate: c for c in cards}, clusters, given)}


def test_the_whole_order():
    standings = ranked(
        rules({"metric": "pass_rate", "min": 0.6}, minimize=["tokens"]),
        card("baseline", passing(10, 10), tokens=90),
        card("far", passing(1, 10), tokens=1),
        card("near", passing(5, 10), tokens=2),
        card("cheap", passing(6, 10), tokens=10),
        card("good", passing(9, 10), tokens=20, size=900),
        card("short", passing(8, 10), tokens=20, size=5),
        card("b", passing(8, 10), tokens=20),
        card("a", passing(8, 10), tokens=20),
    )
    assert list(standings) == ["cheap", "good", "short", "a", "b", "baseline", "near", "far"]
    assert [s.rank for s in standings.values()] == list(range(1, 9))
    assert standings["cheap"].reason == "Ahead of `good` on `tokens`: 10 against 20."
    assert standings["short"].reason == "Behind `good` on `score`: 0.8 against 0.9, with equal `tokens`."
    assert standings["near"].reason == "Not eligible: `pass_rate` is 0.5, under the minimum of 0.6."
    assert [name for name, s in standings.items() if not s.frontier] == ["a", "b"]


def test_the_worst_profile_counts():
    standings = ranked(
        rules(),
        card("baseline", {"small": passing(4, 10), "large": passing(10, 10)}),
        card("steady", {"small": passing(6, 10), "large": passing(5, 10)}),
    )
    assert list(standings) == ["steady", "baseline"]
    assert standings["steady"].profiles == {"large": 0.5, "small": 0.6}
    assert "0.5 on `large` against 0.4 on `small`" in standings["steady"].reason


def test_the_baseline_wins_a_tie_even_against_rounding():
    standings = ranked(rules(), card("a", [0.1 + 0.2] * 10), card("baseline", [0.3] * 10))
    assert list(standings) == ["baseline", "a"]


def test_one_score_and_three_errors_cannot_win():
    standings = ranked(rules(), card("baseline", [0.0] * 4), card("v", [1.0, None, None, None]), clusters=4)
    assert list(standings) == ["baseline", "v"]
    assert not standings["v"].eligible
    assert "only 1 of 4" in standings["v"].reason


def test_erring_on_hard_cases_gains_nothing():
    standings = ranked(
        rules(max_error_rate=0.2),
        card("baseline", passing(8, 10)),
        card("dodger", [*passing(7, 8), None, None]),
    )
    assert standings["dodger"].summary.mean > standings["baseline"].summary.mean
    assert standings["dodger"].eligible
    assert list(standings) == ["baseline", "dodger"]


def test_an_unreported_cost_is_not_the_lowest():
    cards = card("baseline", [1.0] * 10, cost_usd=2), card("silent", [1.0] * 10)
    assert list(ranked(rules(minimize=["cost_usd"]), *cards)) == ["baseline", "silent"]
    assert "cannot be checked" in ranked(rules({"metric": "cost_usd", "max": 5}), *cards)["silent"].reason


def test_another_basis_ranks_last():
    standings = ranked(rules(), card("baseline", [0.0] * 10), card("v", [1.0] * 10, basis="lenient"))
    assert list(standings) == ["baseline", "v"]
    assert "other assertions" in standings["v"].reason


def test_a_dropped_candidate_is_never_first_or_a_finalist():
    for baseline in ([0.0] * 10, [None] * 10):
        standings = ranked(rules(), card("baseline", baseline), card("cut", [1.0] * 4), card("unrun", []))
        assert list(standings) == ["baseline", "cut", "unrun"]
        assert not standings["cut"].complete
        assert "after 4 of 10 cases" in standings["cut"].reason
        assert finalists(tuple(standings.values()), rules()) == ()


def test_finalists_are_the_top_k_above_the_baseline():
    scores = {"baseline": 5, "a": 6, "b": 8, "c": 7, "d": 4}
    standings = tuple(ranked(rules(), *(card(name, passing(k, 10)) for name, k in scores.items())).values())
    assert finalists(standings, rules(top_k=2)) == ("b", "c")
    assert finalists(standings, rules(top_k=9)) == ("b", "c", "a")


def test_a_promotion_metric_of_the_users_own_is_ranked_on():
    given = rules(metric="recall", metrics={"recall": {"min": 0, "max": 1}})
    standings = ranked(given, card("baseline", [1.0] * 10, recall=0.2), card("v", [0.9] * 10, recall=0.8))
    assert list(standings) == ["v", "baseline"]


@settings(max_examples=40)
@given(st.lists(st.lists(st.none() | st.floats(0, 1), max_size=6), min_size=1, max_size=4), st.randoms())
def test_any_cards_rank_the_same_in_any_order(table, random):
    limit = {"metric": "score", "min": -0.9, "relative_to": "baseline", "confidence": "auto"}
    given = rules(limit, minimize=["tokens"], max_error_rate=0.4)
    cards = [card(name, row, tokens=row) for name, row in zip(["baseline", *"abc"], table, strict=False)]
    shuffled = [
        Scorecard(c.candidate, c.size, random.sample(c.outcomes, len(c.outcomes))) for c in cards[::-1]
    ]
    standings = ranked(given, *cards, clusters=len(table[0]))
    assert standings == ranked(given, *shuffled, clusters=len(table[0]))
    assert len(json.loads(json.dumps([asdict(s) for s in standings.values()], allow_nan=False))) == len(cards)
