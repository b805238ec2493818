import pytest

from lux.core.errors import InputError, Problems
from lux.core.yaml_source import load_yaml, resolved

ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


def load(text):
    problems = Problems()
    document = load_yaml(text, "a.yaml", problems)
    problems.raise_any()
    return document


def test_scalars_stay_as_typed_until_resolved():
    document = load("[no, 010, 1.10, true, ~, '5']")
    assert document == ["no", "010", "1.10", "true", "~", "5"]
    assert resolved(document) == ["no", 10, 1.1, True, None, "5"]


def test_lines_and_merges():
    document = load("base: &b {x: 1, y: 2}\nmore:\n  <<: *b\n  y: 3\nlist:\n- a\n\n- b\n")
    assert document["more"] == {"x": "1", "y": "3"}
    assert (document["more"].lines, document["list"].lines) == ({"x": 1, "y": 4}, [6, 8])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "a.yaml:3: `a` is also set on line 1"),
        ("a:\n\tb: 1", "a.yaml:2: .*Indent with spaces"),
        ("a:\xa01\nb: 2", "Line 1 has a no-break space"),
        ("a: {{ text }}", "a.yaml:1: Put quotes around text"),
        ("a: !!python/name:os.getcwd", "a.yaml:1: YAML tags"),
        ("a: &a [*a]", "Nested more than 100"),
        (ALIAS_BOMB, "Aliases expand to too many values"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_are_named(text, message, monkeypatch):
    monkeypatch.setattr("lux.core.yaml_source.MAX_VALUES_ADDED_BY_ALIASES", 10_000)
    with pytest.raises(InputError, match=message):
        load(text)
