"""A proposal as changes that can each be left out."""

from hypothesis import given
from hypothesis import strategies as st

from lux.search.reflective.changes import applied, changes
from lux.subjects.candidate import Candidate

TEXTS = st.lists(st.sampled_from(["One.", "Two.", "- three", "", "# Four", "  five", "Six!"])).map("\n".join)


def parts(old, new):
    return [change.lines for change in changes(Candidate("", {"p": old}), Candidate("", {"p": new}))]


@given(TEXTS, TEXTS)
def test_all_the_changes_together_are_the_proposal(old, new):
    parent = Candidate("", {"p": old})
    assert parent.edited(applied(parent, changes(parent, Candidate("", {"p": new})))).files["p"] == new


def test_sentences_and_bullets_come_apart():
    assert parts("A.\nB.\nC.", "A.\nC.\nD.\n- e") == [(), ("D.",), ("- e",)]


def test_steps_code_and_wrapped_text_stay_whole():
    for added in (["1. First.", "2. Second."], ["```", "Go.", "```"], ["Read it and", "then answer."]):
        assert parts("A.", "\n".join(["A.", *added])) == [tuple(added)]


def test_a_proposal_that_adds_a_file_stays_whole():
    assert changes(Candidate("", {"p": "A."}), Candidate("", {"p": "A.\nSee q.", "q": "B."})) == []
