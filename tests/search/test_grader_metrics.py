import asyncio

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from lux.grading.agreement import Ruling, compare
from lux.search.constraints import breaches
from lux.search.gate import judge
from lux.search.racing import race
from lux.search.ranking import rank
from lux.search.scorecard import Scorecard
from tests.support.scorecards import rules, unit


def judged(name, labels, verdicts):
    """A letter a case: `p` for pass, `f` for fail, and among the verdicts `!` for an errored unit."""
    outcomes = []
    for n, (label, verdict) in enumerate(zip(labels, verdicts, strict=True)):
        mark = compare(Ruling(float(verdict == "p"), 0.5, False, ""), label == "p", None)
        outcomes.append(unit(f"c{n}", None) if verdict == "!" else unit(f"c{n}", mark.score, **mark.metrics))
    return Scorecard(name, 100, outcomes)


@given(st.lists(st.tuples(st.sampled_from("pf"), st.sampled_from("pf")), min_size=2, max_size=30))
def test_the_ratios_follow_their_textbook_definitions(pairs):
    labels, verdicts = zip(*pairs, strict=True)
    assume(("p", "p") in pairs and "f" in labels)
    means, n, hits = judged("a", labels, verdicts).means(), len(pairs), pairs.count(("p", "p"))
    observed = sum(label == verdict for label, verdict in pairs) / n
    chance = sum(labels.count(word) * verdicts.count(word) for word in "pf") / n**2
    precision, recall = hits / verdicts.count("p"), hits / labels.count("p")
    assert means["grader.kappa"] == pytest.approx((observed - chance) / (1 - chance))
    assert means["grader.precision"] == pytest.approx(precision)
    assert means["grader.recall"] == pytest.approx(recall)
    assert means["grader.f1"] == pytest.approx(2 / (1 / precision + 1 / recall))


LABELS = "p" * 48 + "f" * 12
LENIENT = judged("baseline", LABELS, "p" * 60)
STRICT = judged("strict", LABELS, "f" * 14 + "p" * 34 + "f" * 12)


@pytest.mark.parametrize(("metric", "first"), [("grader.agreement", "baseline"), ("grader.kappa", "strict")])
def test_ranking_goes_by_the_promotion_metric(metric, first):
    assert rank({"baseline": LENIENT, "strict": STRICT}, 60, rules(metric=metric))[0].candidate == first


@pytest.mark.parametrize(
    ("metric", "passed", "n", "method"),
    [
        ("grader.false_positive_rate", True, 12, "dirichlet"),
        ("grader.false_negative_rate", False, 48, "dirichlet"),
        ("grader.recall", False, 48, "dirichlet"),
        ("grader.agreement", False, 60, "dirichlet"),
        ("grader.kappa", True, 60, "bootstrap (approximate)"),
        ("grader.precision", True, 60, "bootstrap (approximate)"),
        ("grader.f1", False, 60, "bootstrap (approximate)"),
    ],
)
def test_each_metric_has_its_bound_on_its_cases(metric, passed, n, method):
    verdict = judge(STRICT, LENIENT, rules(metric=metric), 1)
    assert (verdict.passed, verdict.gain.n, verdict.gain.method) == (passed, n, method)
    assert abs(verdict.gain.estimate) == pytest.approx(abs(STRICT.means()[metric] - LENIENT.means()[metric]))
    assert verdict.gain.lower < verdict.gain.estimate <= verdict.gain.upper


def test_the_bootstrap_is_paired():
    gain = judge(Scorecard("twin", 100, STRICT.outcomes[::-1]), STRICT, rules(metric="grader.kappa"), 1).gain
    assert (gain.lower, gain.upper) == (0, 0)


def test_an_errored_unit_counts_against_the_finalist():
    baseline, ratio = judged("baseline", "pf" * 10, "pp" * 10), rules(metric="grader.kappa")
    errored = judge(judged("new", "pf" * 10, "!f" + "pf" * 9), baseline, ratio, 1)
    assert errored.gain == judge(judged("new", "pf" * 10, "ff" + "pf" * 9), baseline, ratio, 1).gain


def test_a_constraint_holds_a_ratio_or_its_bound():
    limit = {"metric": "grader.kappa", "min": 0.45}
    assert not breaches(STRICT, LENIENT, rules(limit), "validation")
    (breach,) = breaches(STRICT, LENIENT, rules(limit | {"confidence": 0.95}), "validation")
    assert "is 0.4928 and could be as low as" in breach.reason
    assert breaches(STRICT, LENIENT, rules({"metric": "grader.kappa", "max": 0.45}), "validation")


def test_a_race_on_kappa_drops_the_judge_that_passes_everything():
    labels = "pppf" * 16
    cards = {name: judged(name, labels, v) for name, v in {"baseline": labels, "lax": "p" * 64}.items()}

    async def evaluate(names, upto):
        return {name: Scorecard(name, 100, cards[name].outcomes[:upto]) for name in names}

    raced = asyncio.run(race(list(cards), 64, evaluate, rules(metric="grader.kappa")))
    assert {name: len(card.clusters) for name, card in raced.items()} == {"baseline": 64, "lax": 16}
