import pytest

from lux.search.metrics import check_rules
from tests.support.scorecards import rules

FIRST = ("objectives", "constraints", 0)
METHOD = (*FIRST, "confidence", "method")


def limit(metric, method=None, **more):
    return {"metric": metric, "min": 0.5, "confidence": method} | more


@pytest.mark.parametrize(
    ("given", "path", "message"),
    [
        (rules(limit("pass_rat")), (*FIRST, "metric"), "Did you mean `pass_rate`?"),
        (rules(minimize=["tokns"]), ("objectives", "minimize", 0), "Did you mean `tokens`?"),
        (rules(metric="recal", metrics={"recall": {}}), ("promotion", "metric"), "Did you mean `recall`?"),
        (rules(limit("score", "wilson")), METHOD, "other values than 0 and 1"),
        (rules(limit("pass_rate", "wilson", relative_to="baseline")), METHOD, "not a difference"),
        (rules(confidence="wilson"), ("promotion", "confidence", "method"), "not a difference"),
        (rules(limit("cost_usd", "hoeffding")), METHOD, "unbounded"),
        (
            rules(limit("own", "dirichlet"), metrics={"own": {"min": 0}}),
            METHOD,
            "declare its `min` and `max`",
        ),
        (rules(limit("pass_rate", min=80)), (*FIRST, "min"), "Write a fraction"),
        (rules(min_gain=-5), ("promotion", "min_gain"), "Write a fraction"),
        (rules(minimize=["score"]), ("objectives", "minimize", 0), "pick the worst"),
        (rules(minimize=["own"], metrics={"own": {}}), ("objectives", "minimize", 0), "better: lower"),
        (rules(minimize=["tokens", "tokens"]), ("objectives", "minimize", 1), "twice"),
        (rules(metrics={"tokens": {}}), ("metrics", "tokens"), "built-in"),
    ],
)
def test_a_fault_has_its_place_and_its_fix(given, path, message):
    [(found_at, said)] = check_rules(given, pass_fail=False)
    assert found_at == path
    assert message in said


def test_sound_rules_pass():
    sound = rules(
        limit("score", "wilson"),
        limit("own", "hoeffding"),
        limit("cost_usd", "auto", min=-1, relative_to="baseline"),
        minimize=["own", "subject_bytes"],
        metrics={"own": {"min": 0, "max": 5, "better": "lower"}},
        min_gain=-0.05,
    )
    assert check_rules(sound, pass_fail=True) == []


def test_all_faults_come_at_once():
    assert len(check_rules(rules(limit("a"), limit("b"), minimize=["c"], metric="d"), True)) == 4
