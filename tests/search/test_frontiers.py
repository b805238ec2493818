from hypothesis import given
from hypothesis import strategies as st

from lux.search.frontiers import by_case, by_objective


def test_members_and_their_coverage():
    scores = {
        "left": {"a": 1, "b": 1, "c": 0},
        "right": {"a": 0, "b": 1, "c": 1},
        "even": {"a": 0.5, "b": 0.5, "c": 0.5},
        "poor": {"a": 1, "b": 0, "c": 0},
    }
    assert by_case(scores) == {"left": 2, "right": 2, "even": 0}


def test_a_missing_entry_is_neither_a_win_nor_a_loss():
    assert by_case({"partial": {"a": 1}, "full": {"a": 1, "b": 1}}) == {"partial": 1, "full": 2}
    assert by_case({"partial": {"a": 1}, "full": {"a": 0, "b": 0}}) == {"partial": 1, "full": 1}
    assert by_case({"unscored": {}}) == by_case({}) == {}


def test_by_objective_trades_score_against_cost_and_size():
    means = {
        "best": {"score": 0.9, "cost_usd": 2, "subject_bytes": 50},
        "cheap": {"score": 0.7, "cost_usd": 1, "subject_bytes": 50},
        "short": {"score": 0.6, "cost_usd": 2, "subject_bytes": 10},
        "wasteful": {"score": 0.7, "cost_usd": 2, "subject_bytes": 50},
    }
    assert by_objective(means) == {"best", "cheap", "short"}


VECTORS = st.dictionaries(st.sampled_from("xyz"), st.sampled_from([0, 0.5, 1]), min_size=1)


@given(st.dictionaries(st.sampled_from("abcdef"), VECTORS, min_size=1))
def test_exactly_the_undominated_are_members(scores):
    def dominates(a, b):
        return all(k in a and a[k] >= b[k] for k in b) and any(a[k] > b[k] for k in b)

    members = by_case(scores)
    for name, vector in scores.items():
        assert (name in members) != any(dominates(scores[member], vector) for member in members)
