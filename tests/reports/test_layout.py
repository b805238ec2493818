from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from lux.reports.pages.charts import axis
from lux.reports.pages.lineage import Node
from lux.reports.word_diff import word_diff

texts = st.lists(st.sampled_from(["a", "bc", " ", "\n", "\r", ".", "字", "same\n" * 14]), max_size=20).map(
    "".join
)


@given(texts, texts)
def test_a_word_diff_holds_both_texts_whole(old, new):
    spans = list(word_diff(old, new))
    assert "".join(text for kind, text in spans if kind != "added") == old
    assert "".join(text for kind, text in spans if kind != "removed") == new


def test_a_changed_phrase_is_marked_as_one():
    assert list(word_diff("Answer with a guess, in digits.", "Answer with the sum, in digits.")) == [
        ("same", "Answer with "),
        ("removed", "a guess"),
        ("added", "the sum"),
        ("same", ", in digits."),
    ]


def test_many_unchanged_lines_are_folded():
    lines = "".join(f"line {n}\n" for n in range(20))
    kinds = [(kind, text.count("\n")) for kind, text in word_diff(lines, lines + "more\n")]
    assert kinds == [("same", 3), ("folded", 14), ("same", 3), ("added", 1)]


@given(st.lists(st.integers(-(10**6), 10**6), min_size=1, max_size=4), st.integers(-9, 3))
def test_an_axis_takes_in_its_values_with_a_few_rising_ticks(whole, power):
    values = [0, *(n * 10.0**power for n in whole)]
    ticks = axis(values, str).ticks
    slack = (ticks[-1] - ticks[0]) * 1e-6
    assert 2 <= len(ticks) <= 6
    assert all(a < b for a, b in pairwise(ticks))
    assert ticks[0] - slack <= min(values) <= max(values) <= ticks[-1] + slack


def test_the_longest_descent_carries_the_line_on():
    lost, short = Node("lost", "rejected"), Node("short", "accepted")
    long = Node("long", "accepted", children=[Node("last", "accepted")], size=2)
    root = Node("baseline", "baseline", children=[lost, short, long])
    assert [node.name for node in root.line] == ["baseline", "long", "last"]
    assert root.branches == [lost, short]
