from lux.search.decision import decide
from lux.search.gate import judge
from lux.search.ranking import finalists, rank
from tests.support.scorecards import card, passing, rules


def campaign(given, validation, test=None, look=1):
    """Each split is the number of 40 cases that each candidate passes."""
    standings = rank({name: card(name, passing(k, 40)) for name, k in validation.items()}, 40, given)
    cards = {name: card(name, passing(k, 40)) for name, k in (test or {}).items()}
    tried = finalists(standings, given) if test else ()
    verdicts = [judge(cards[name], cards["baseline"], given, look) for name in tried]
    return decide(standings, verdicts, look, has_test=test is not None)


def test_the_headline_comes_from_the_test_split():
    decision = campaign(rules(), {"baseline": 20, "v": 24}, {"baseline": 20, "v": 20})
    assert (decision.outcome, decision.winner, decision.finalist) == ("kept_baseline", "baseline", "v")
    assert decision.gain.lower < decision.gain.estimate == 0 < decision.gain.upper
    assert decision.test_looks == 1


def test_the_first_finalist_to_pass_wins():
    validation, test = {"baseline": 9, "a": 30, "b": 29, "c": 28}, {"baseline": 10, "a": 11, "b": 30, "c": 40}
    decision = campaign(rules(top_k=3), validation, test, look=2)
    assert (decision.outcome, decision.winner, decision.finalist) == ("promoted", "b", "b")
    assert (decision.gain.estimate, decision.test_looks) == (0.5, 2)


def test_a_baseline_in_first_place_uses_no_look():
    decision = campaign(rules(), {"baseline": 30, "v": 20}, {"baseline": 0, "v": 40})
    assert (decision.winner, decision.finalist, decision.gain, decision.test_looks) == (
        "baseline",
        None,
        None,
        0,
    )
    assert "test split was not used" in decision.reason


def test_with_no_test_split_there_is_a_finalist_and_no_promotion():
    decision = campaign(rules(), {"baseline": 0, "v": 40})
    assert (decision.outcome, decision.finalist, decision.gain) == ("kept_baseline", "v", None)
    assert "no test split" in decision.reason


def test_the_baseline_alone():
    decision = campaign(rules(), {"baseline": 20})
    assert decision.outcome == "kept_baseline"
    assert "nothing to compare" in decision.reason


def test_none_eligible_names_the_closest():
    decision = campaign(rules({"metric": "score", "min": 0.9}), {"baseline": 20, "v": 30})
    assert (decision.outcome, decision.winner, decision.finalist) == ("none_eligible", None, None)
    assert "closest is `v`" in decision.reason


def test_keeping_a_baseline_that_breaks_a_constraint_is_pointed_out():
    given = rules({"metric": "score", "min": 0.6})
    decision = campaign(given, {"baseline": 20, "v": 30}, {"baseline": 20, "v": 21})
    assert decision.outcome == "kept_baseline"
    assert "falls short itself" in decision.reason
