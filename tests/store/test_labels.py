import pytest

from lux.core.errors import InputError, IntegrityError
from lux.store.folder import StateFolder
from lux.store.labels import Label, Labelled, add_labels, label_history, labels_path, read_labels


def output(text="yes", prompt="Is it?"):
    return Labelled("demo", "run/baseline/main/c1/1", "key", "cluster", prompt, {"n": [1]}, text)


@pytest.fixture
def state(tmp_path):
    return StateFolder(tmp_path / ".lux")


def test_the_latest_label_holds_but_a_model_never_overrules_a_person(state):
    given = [
        Label(output(), True, by="model"),
        Label(output(), True),
        Label(output(), False, 0.1, "a\u2028b"),
    ]
    add_labels(state, [*given, Label(output(), True, by="model")])
    assert list(read_labels(state).values()) == [given[-1]]
    assert len(label_history(state)) == 4


def test_one_text_is_another_output_for_another_prompt():
    assert output().output_hash != output(prompt="Is it not?").output_hash


@pytest.mark.parametrize(("cut", "kept"), [(1, ["a", "b", "c"]), (9, ["a", "c"])])
def test_a_torn_last_line_spoils_no_other(state, cut, kept):
    add_labels(state, [Label(output("a"), True), Label(output("b"), True)])
    labels_path(state).write_bytes(labels_path(state).read_bytes()[:-cut])
    add_labels(state, [Label(output("c"), True)])
    assert [label.on.output for label in label_history(state)] == kept


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ('"yes"', '"no"', IntegrityError),
        ("true", "tru", IntegrityError),
        ('"format":1', '"format":2', InputError),
    ],
)
def test_an_edited_line_is_refused_by_number(state, old, new, error):
    add_labels(state, [Label(output("a"), False), Label(output(), True)])
    first, second = labels_path(state).read_text().splitlines(keepends=True)
    labels_path(state).write_text(first + second.replace(old, new))
    with pytest.raises(error, match=r"labels\.jsonl:2"):
        read_labels(state)


@pytest.mark.parametrize("keys", [{}, {"score": 1.5}, {"score": float("nan")}, {"passed": "no"}])
def test_a_label_needs_a_sound_verdict(keys):
    with pytest.raises(InputError):
        Label(output(), **keys)
