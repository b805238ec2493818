import pytest
from hypothesis import given
from hypothesis import strategies as st

from lux.core.errors import InputError
from lux.grading.agreement import Ruling, compare, read_label
from lux.store.labels import verdict_text


@given(st.sampled_from([True, False, None]), st.floats(0, 1))
def test_a_written_label_reads_back(passed, score):
    assert read_label(verdict_text(passed, score)) == (passed, pytest.approx(score))


@pytest.mark.parametrize("text", ["", "7", "1.5", "-0.5", "80%", "passable", "pass fail", "nan"])
def test_nothing_else_is_a_label(text):
    with pytest.raises(InputError):
        read_label(text)


@pytest.mark.parametrize(
    ("judge", "label", "agrees", "error"),
    [
        (0.7, (None, 0.9), True, 0.2),
        (0.7, (None, 0.6), False, 0.1),
        (0.7, (True, 0.6), True, 0.1),
        (None, (None, 0.4), False, 0.6),
    ],
)
def test_scores_meet_at_the_threshold(judge, label, agrees, error):
    mark = compare(Ruling(judge, 0.7, judge is None, ""), *label)
    assert (mark.passed, mark.metrics["grader.score_error"]) == (agrees, pytest.approx(error))
