import json

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lux.cases.load import load_cases
from lux.core.errors import Problems
from tests.support.cases import THREE_WAYS, load, refusals, request, save

ROWS = [{"text": "a", "expected": "007"}, {"text": "b", "expected": "no"}]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
SAME_CASES = [
    ("a.csv", "text,expected\na,007\nb,no\n"),
    ("a.TSV", "text\texpected\na\t007\nb\tno\n"),
    ("a.json", json.dumps(ROWS, indent=2)),
    ("a.json", json.dumps({"cases": ROWS}).encode("utf-16")),
    ("a.json", LINES),
    ("a.jsonl", "\ufeff" + LINES.replace("\n", "\r\n\r\n")),
    ("a.jsonl", json.dumps(ROWS)),
    ("a.yaml", "- {text: a, expected: 007}\n- Text: b\n  expected: no\n"),
    ("a.yml", "cases:\n- {text: a, expected: 007}\n- {text: b, expected: no}\n"),
]


@pytest.mark.parametrize(("name", "content"), SAME_CASES)
def test_every_format_gives_the_same_cases(tmp_path, name, content):
    from_file = load(tmp_path, save(tmp_path, name, content), default_shares=THREE_WAYS)
    assert from_file.cases == load(tmp_path, *ROWS, default_shares=THREE_WAYS).cases
    assert [case.expected for case in from_file.cases] == ["007", "no"]


def test_paths_globs_and_inline_cases_mix_and_a_file_is_read_once(tmp_path):
    for name in ("d/b.yaml", "d/e/c.yaml", "d/a.yaml", "d/.hidden.yaml", "[x].yaml"):
        save(tmp_path, name, f"id: '{name}'\ntext: '{name}'\nexpected: x\n")
    inline = {"id": 7, "text": "i", "expected": "x"}
    loaded = load(tmp_path, "./d/b.yaml", inline, "d/**/*.yaml", "[x].yaml", "d\\a.yaml")
    assert [case.id for case in loaded.cases] == ["d/b.yaml", "7", "d/a.yaml", "d/e/c.yaml", "[x].yaml"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("case.csv", "`case.csv` does not exist. Did you mean `cases.csv`?"),
        ("*.json", "`*.json` matches no file."),
        ("folder", "`folder` is a folder. Name its files with a glob, such as `folder/*.csv`."),
        ("cases.xlsx", "Export the sheet as CSV"),
        ("folder/notes.md", "is not a case file"),
        ("x" * 5000, "Cannot read"),
        ("", "This is not a path"),
        (["a", "b"], "A case is a mapping"),
        ({"text": {1, 2}, "expected": "a"}, "`{1, 2}` is not JSON data"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_source_is_one_problem_at_its_key(tmp_path, source, message):
    for name in ("cases.csv", "cases.xlsx", "folder/notes.md"):
        save(tmp_path, name, "text")
    [found] = refusals(tmp_path, source)
    assert found.startswith("cases.0: ")
    assert message in found


def test_no_sources(tmp_path):
    assert refusals(tmp_path) == ["cases: There are no cases. Name a file, or write some here."]


@pytest.mark.parametrize("typed", ["no", "007", "1.10", "1:30", "2026-01-02", "true", "1e3", "0x1F"])
def test_yaml_scalars_are_sent_as_typed(tmp_path, typed):
    [case] = load(tmp_path, save(tmp_path, "a.yaml", f"- text: {typed}\n  expected: {typed}\n")).cases
    assert (case.prompt, case.expected, case.fields) == (typed, typed, {"text": typed})
    assert {type(case.prompt), type(case.expected), type(case.fields["text"])} == {str}


def test_a_yaml_list_reads_as_typed(tmp_path):
    [case] = load(tmp_path, save(tmp_path, "a.yaml", "- {text: [1, 007, no, 1.10, true], expected: a}")).cases
    assert case.prompt == '[1,"007","no","1.10",true]'


def test_json_keeps_types_in_fields_and_digits_in_expected(tmp_path):
    line = '{"text": 3, "rate": 0.5, "big": 99999999999999999999999, "odd": "\\ud83d", "expected": 1.10}'
    [case] = load(tmp_path, save(tmp_path, "a.jsonl", line)).cases
    assert case.expected == "1.10"
    assert orjson.loads(orjson.dumps(case.fields)) == {
        "text": 3,
        "rate": 0.5,
        "big": "9" * 23,
        "odd": "\ufffd",
    }


def test_a_list_field_fills_a_placeholder_as_json(tmp_path):
    items = ["| a | b |\n|---|---|\n| 1 | 2 |", "one\u2028two"]
    line = json.dumps({"text": items, "expected": "a"}, ensure_ascii=False)
    [case] = load(tmp_path, save(tmp_path, "a.jsonl", line)).cases
    assert case.fields["text"] == json.loads(case.prompt) == items


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"text": "a"\n' + LINES, "a.jsonl:1: Not valid JSON: this case is cut short"),
        ("a.jsonl", LINES + "{'text': 'a'}\n", "a.jsonl:3: Not valid JSON at column 2"),
        ("a.jsonl", LINES + '{"text": "a", "text": "b"}', "a.jsonl:3: `text` is set twice"),
        ("a.jsonl", LINES + '{"text": NaN}', "a.jsonl:3: `NaN` is not valid JSON"),
        ("a.json", f"[\n{LINES}]", "a.json:3: Not valid JSON: expected `,` between cases"),
        ("a.json", '[\n\n"a"]', "a.json:3: A case is a mapping"),
        ("a.json", json.dumps({"data": ROWS}), "a.json:1: The cases seem to be under `data`"),
        ("a.json", "[" * 5000, "a.json:1: A value is nested more than 100 levels deep"),
        ("a.yaml", "- text: a\n  expected: b\n  text: c\n", "a.yaml:3: `text` is also set on line 1"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_broken_file_is_refused_at_its_line(tmp_path, name, content, message):
    [found] = refusals(tmp_path, save(tmp_path, name, content))
    assert found.startswith(message)


def test_every_broken_json_line_is_reported(tmp_path):
    found = refusals(tmp_path, save(tmp_path, "a.jsonl", "{oops}\n" + LINES + "{again}\n"))
    assert [problem.split(": ")[0] for problem in found] == ["a.jsonl:1", "a.jsonl:4"]


PIECES = [
    *',;\t\n\r"{}[]:-|&*! \\\ufeff\u2028\x85é',
    *("text", "expected", "assertions", "tags", "split", "id", "prompt", "cases", "sep=", "```"),
    *("{{ text }}", '"text":', '"expected":', '"assertions":', '"\\ud800"', "1e999", "null", "- ", ": "),
    *("text,expected,assertions\n", "- text: a\n  expected: b\n", '{"text":"a","expected":"b"}'),
]


@settings(max_examples=300)
@given(
    suffix=st.sampled_from([".csv", ".tsv", ".json", ".yaml"]),
    content=st.lists(st.sampled_from(PIECES), max_size=20).map("".join) | st.binary(max_size=30),
)
def test_any_file_gives_cases_or_problems(tmp_path_factory, suffix, content):
    folder, problems = tmp_path_factory.getbasetemp(), Problems()
    loaded = load_cases(request(folder, save(folder, f"fuzz{suffix}", content)), problems)
    assert loaded.cases or problems.found
    orjson.dumps([(case.prompt, case.fields) for case in loaded.cases] + [str(p) for p in problems.found])
