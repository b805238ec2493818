from copy import deepcopy

import pytest

from tests.support.cases import load, refusals, save

ROWS = [{"text": f"q{n}", "notes": "secret", "expected": "a"} for n in range(30)]
CONTAINS = {"type": "contains", "value": "{{ expected }}"}


def one(folder, case, **settings):
    [loaded] = load(folder, case, **settings).cases
    return loaded


def test_reserved_hidden_and_visible_fields_part(tmp_path):
    row = {"ID": " c1 ", "text": "q", "Notes": "n", "expected": 4, "tags": "a, b,a", "cluster": "k"}
    case = one(tmp_path, row, hidden=["notes"])
    assert (case.id, case.fields, case.hidden) == ("c1", {"text": "q"}, {"notes": "n"})
    assert (case.expected, case.tags, case.cluster, case.split) == ("4", ("a", "b"), "k", "all")


@pytest.mark.parametrize("tags", [["a", "b c"], "a,b c", '["a", "b c"]', "['a', 'b c']"])
def test_tags(tmp_path, tags):
    assert one(tmp_path, ROWS[0] | {"tags": tags}).tags == ("a", "b c")


def test_values_are_inserted_once_and_other_braces_stay(tmp_path):
    case = one(tmp_path, {"text": "a {# b {{ c }}", "expected": "x"}, prompt='{"a":{"b":1}} {{text}}')
    assert case.prompt == '{"a":{"b":1}} a {# b {{ c }}'


def test_a_field_takes_the_spelling_of_each_template_that_uses_it(tmp_path):
    case = one(
        tmp_path,
        {"Customer Name": "Ada", "Expected": "x"},
        prompt="{{ customer_name }}",
        subject=["customerName"],
        assertions=[{"type": "contains", "value": "{{ Expected }}"}],
    )
    assert case.fields == {"customer_name": "Ada", "customerName": "Ada"}
    assert case.grader_values["Expected"] == "x"


def test_a_hook_finds_a_field_by_any_spelling(tmp_path):
    fields = deepcopy(one(tmp_path, {"User Text": "a", "expected": "x"}, prompt=None).fields)
    assert fields["user_text"] == fields["User Text"] == "a"
    with pytest.raises(KeyError):
        fields["expected"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"prompt": "{{ txet }}"},
            "defaults.prompt: `{{ txet }}` names no column of the cases. Did you mean",
        ),
        ({"prompt": "{{ Expected }}"}, "defaults.prompt: `{{ Expected }}` would leak"),
        ({"prompt": "{{ notes }}", "hidden": ["Notes"]}, "defaults.prompt: `{{ notes }}` would leak"),
        ({"prompt": "{{ id }}"}, "defaults.prompt: `{{ id }}` cannot be filled"),
        ({"prompt": "Q: {text}"}, "defaults.prompt: `{text}` would be sent unfilled. Write `{{ text }}`."),
        ({"prompt": "{{ text | upper }}"}, "defaults.prompt: `{{ text | upper }}` would be sent unfilled."),
        ({"subject": ["expected"]}, "prompt.md:3: `{{ expected }}` would leak"),
        (
            {"subject": ["note"]},
            "prompt.md:3: `{{ note }}` names no column of the cases. Did you mean `notes`",
        ),
        ({"hidden": ["note"]}, "hidden.0: `hidden` names `note`, which is no column. Did you mean `notes`?"),
        (
            {"assertions": [CONTAINS | {"value": "{{ expect }}"}]},
            "defaults.assertions.0: `{{ expect }}` names",
        ),
        (
            {"assertions": [CONTAINS | {"id": "a"}] * 2},
            "defaults.assertions.1: Two assertions have the id `a`",
        ),
        ({"assertions": [{"type": "contains"}]}, "defaults.assertions.0: Bad assertion"),
        ({"prompt": None}, "cases.0: This case has no prompt. Give it a `prompt`, or add `defaults: {prompt"),
    ],
)
def test_one_mistake_in_the_campaign_is_one_message(tmp_path, settings, message):
    [found] = refusals(tmp_path, *ROWS, **settings)
    assert found.startswith(message)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"expected": "a"}, "This case has no `text`, which `{{ text }}` at defaults.prompt needs."),
        ({"text": "a", "expected": None}, "Nothing grades this case"),
        ({"prompt": "{{ expected }}", "expected": "a"}, "`{{ expected }}` would leak"),
        ({"text": "a", "assertions": CONTAINS}, "This case has no `expected`"),
        ({"text": "a", "assertions": "contains: Oslo"}, "`assertions` is not valid JSON"),
        ({"text": "a", "expected": "a", "assert": [CONTAINS]}, "`assert` would not be checked"),
        ({"text": "a", "expected": "a", "__expected2": "b"}, "`__expected2` is promptfoo's syntax"),
        ({"text": "a", "expected": "a", "fixtures": ["f"]}, "`f` does not exist"),
        ({"text": "a", "expected": "a", "id": ["f"]}, "`id` is one name"),
    ],
)
def test_a_mistake_in_a_case_is_placed_at_that_case(tmp_path, row, message):
    [found] = refusals(tmp_path, ROWS[0], row)
    assert found.startswith(f"cases.1: {message}")


def test_the_likely_answer_column_is_named(tmp_path):
    file = save(tmp_path, "a.csv", "text,source,Label\na,web,x\nb,web,y\n")
    [found] = refusals(tmp_path, file)
    assert found.startswith("a.csv:2: Nothing grades this case")
    assert "If `Label` holds the answer, rename it to `expected`" in found


def test_assertions_are_a_cases_own_else_the_defaults_else_equality(tmp_path):
    own = '"[{""type"": ""regex"", ""value"": ""{{ notes }}""}]"'
    file = save(tmp_path, "a.csv", f"text,notes,expected,assertions\na,n,,{own}\nb,n,x,\nc,n,x,[]\n")
    first, second, third = load(tmp_path, file, assertions=[CONTAINS], hidden=["notes"]).cases
    assert (first.assertions[0].type, first.expected) == ("regex", None)
    assert second.assertions[0].type == "contains"
    assert second.assertions[0] is third.assertions[0]
    [implicit] = load(tmp_path, file).cases[1].assertions
    assert (implicit.type, implicit.value, implicit.normalize) == ("equals", "{{ expected }}", True)


def test_a_yaml_assertion_is_refused_at_its_own_line(tmp_path):
    file = save(tmp_path, "a.yaml", "- text: a\n  assertions:\n  - {type: a, value: b}\n  - {type: a}\n")
    assert refusals(tmp_path, file) == ["a.yaml:4: Bad assertion: Field required"]


def test_the_only_visible_field_is_the_prompt(tmp_path):
    implied = load(tmp_path, *ROWS, prompt=None, hidden=["notes"])
    assert implied == load(tmp_path, *ROWS, hidden=["notes"])
    assert "has no prompt" in refusals(tmp_path, *ROWS, prompt=None, hidden=["notes"], subject=["text"])[0]
    assert one(tmp_path, ROWS[0], prompt=None, needs_prompt=False).prompt == ""


def test_a_blank_prompt_among_others_is_not_filled_from_a_side_column(tmp_path):
    file = save(tmp_path, "a.csv", "prompt,notes,expected\nhi,n,a\n,n,b\n")
    [found] = refusals(tmp_path, file, prompt=None)
    assert found.startswith("a.csv:3: This case has no prompt.")


def test_an_id_twice_names_both_lines(tmp_path):
    file = save(tmp_path, "a.csv", "id,text,expected\nx,a,1\ny,b,2\nx,c,3\n")
    assert refusals(tmp_path, file) == [
        "a.csv:4: The id `x` is also used at a.csv:2. Give each case its own."
    ]


def test_identical_rows_count_once_and_disagreeing_ones_are_told(tmp_path):
    loaded = load(tmp_path, save(tmp_path, "a.csv", "text,expected\na,1\na,1\na,2\n"))
    assert [case.expected for case in loaded.cases] == ["1", "2"]
    assert loaded.notices == (
        "a.csv:3: Counted once: identical to a.csv:2.",
        "a.csv:4: The same input as a.csv:2, but another `expected`.",
    )


def test_the_input_key_follows_what_is_sent(tmp_path):
    def key(changes, **settings):
        return one(tmp_path, ROWS[0] | changes, **settings).input_key

    assert key({}) == key({"id": "x", "expected": "b", "notes": "other"}, prompt="Reworded: {{ TEXT }}")
    assert key({}) != key({"text": "other"})
    assert key({"prompt": "A {{ text }}"}) != key({"prompt": "B {{ text }}"})
    assert key({}, subject=["notes"]) != key({"notes": "other"}, subject=["notes"])
    assert key({}, sees_all_fields=True) != key({"notes": "other"}, sees_all_fields=True)


def test_hash_schemes_are_pinned(tmp_path):
    case = one(tmp_path, {"text": "Where is my card", "expected": "card"})
    assert (case.id, case.input_key[:8], case.cluster[:8]) == ("5a588f09fa96", "da21d2d7", "cc86aedb")


@pytest.mark.parametrize(
    ("changes", "settings", "notice"),
    [
        ({"text": " "}, {}, "prompt is empty"),
        ({"text": None}, {}, "A field is null"),
        ({"expected": "a "}, {}, "ends with a space"),
        ({"prompt": "Hi"}, {}, "defaults.prompt: Not used"),
        ({}, {"prompt": "Hi"}, "every case asks the same"),
        ({}, {"sees_all_fields": True, "assertions": [CONTAINS | {"value": "{{ notes }}"}]}, "`hidden`"),
    ],
)
def test_likely_slips_get_a_notice(tmp_path, changes, settings, notice):
    [found] = load(tmp_path, ROWS[0] | changes, **settings).notices
    assert notice in found
