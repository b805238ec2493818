import pytest

from lux.core.errors import InputError, Location, Problem, Problems, suggest


def test_problems_come_at_once_each_in_its_place():
    problems = Problems()
    problems.raise_any()
    problems.add(Location("a.csv"), "One.")
    with problems.collect(Location("c.yaml", 3)):
        raise InputError("Two.", Problem(Location("b.csv", 9), "Three."))
    problems.add(Location("a.csv"), "One.")
    with pytest.raises(InputError) as raised:
        problems.raise_any()
    assert str(raised.value) == "a.csv: One.\nc.yaml:3: Two.\nb.csv:9: Three."


def test_other_errors_are_not_collected():
    with pytest.raises(KeyError), Problems().collect():
        raise KeyError


def test_a_long_list_is_cut_in_the_message_only():
    error = InputError(*map(str, range(100)))
    assert (len(error.problems), str(error).splitlines()[-2:]) == (100, ["39", "… and 60 more."])


@pytest.mark.parametrize(
    ("name", "valid", "advice"),
    [
        ("EXPECTD", ["text", "Expected"], "Did you mean `Expected`?"),
        ("zzz", ["a", "b"], "Choose from: a, b."),
        ("zzz", [], "There are none to choose from."),
    ],
)
def test_suggestions(name, valid, advice):
    assert suggest(name, iter(valid)) == advice
