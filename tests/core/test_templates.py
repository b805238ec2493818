from hypothesis import given
from hypothesis import strategies as st

from lux.core.templates import near_misses, placeholder_lines, placeholders, render


def test_only_placeholders_change():
    template = '{"a":{"b":1}} {{q}} \\{{ q }} {{ First name }} {{ 1 + 1 }}'
    assert placeholders(template) == ("q", "First name")
    assert (
        render(template, {"q": ["x", 1], "First name": "A"}) == '{"a":{"b":1}} ["x",1] {{ q }} A {{ 1 + 1 }}'
    )


def test_each_name_has_its_first_line():
    assert placeholder_lines("\\{{ a }}\n{{ b }}\n\n{{ a }} {{ b }}") == {"b": 2, "a": 4}


def test_near_misses():
    assert near_misses("{{ a | upper }} {b}") == [("{{ a | upper }}", "a"), ("{b}", "b")]
    assert near_misses("{{ a }} as in {a}, or \\{{ a }}") == []


@given(st.text(alphabet="{}\\ a1#\n"))
def test_a_value_is_never_read_as_a_template(value):
    assert render("<{{ a }}>", {"a": value}) == f"<{value}>"


@given(st.lists(st.sampled_from(["{{", "}}", "\\", " ", "a", "b", ".", "\n"])).map("".join))
def test_the_listed_names_are_enough_to_render(template):
    assert list(placeholder_lines(template)) == list(placeholders(template))
    assert render(template, dict.fromkeys(placeholders(template), "§")).count("§") >= len(
        placeholders(template)
    )
