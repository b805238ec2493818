import json
import socket

import pytest

from lux.core.errors import InputError, Location
from lux.core.money import Usage
from lux.core.replies import Reply
from lux.grading import patterns
from lux.grading.registry import parse_assertion
from tests.support.grading import Bench, assertion, case_of

NORMAL = "equals, value: Oslo, normalize: true"
PERSON = "json-schema, value: {type: object, required: [age], properties: {age: {type: integer, minimum: 0}}}"
KEYED = "json-schema, value: {patternProperties: {'^n_': {type: number}}, additionalProperties: false}"
LOCAL_REF = "json-schema, value: {$ref: '#/$defs/a', $defs: {a: {type: array}}}"
POINTER = "json-pointer-equals, pointer: "
FIELDS = {"sum": "1+1 (approx.)", "words": ["fjord", 7], "cell": '["a,b", "c"]', "n": "42", "key": "a/b"}

# The assertion, a reply that passes, a reply that fails.
CHECKS = [
    ("equals, value: Oslo", "Oslo", "oslo"),
    ("equals, value: 007", "007", "7"),
    ("equals, value: no", "no", "false"),
    ("equals, value: Straße, ignoreCase: true", "STRASSE", "Strasse."),
    ("equals, value: café", "cafe\u0301", "cafe"),
    (NORMAL, ' "OSLO".\n', "Oslo.."),
    (NORMAL, "“oslo.”", "Oslo, Norway"),
    ("equals, value: '5', normalize: true", "`5`", '5"'),
    ("equals, value: '.5', normalize: true", ".5.", "5"),
    ("contains, value: '{{ sum }}'", "is 1+1 (approx.)", "is 11"),
    ("contains, value: OSLO, ignore_case: true", "in oslo", "in Bergen"),
    ("contains-any, value: [a1, b2]", "b2", "c3"),
    ("contains-all, value: ['2,500', paid]", "paid 2,500", "paid 2 500"),
    ("contains-all, value: '{{ words }}'", "7 fjords", "fjord"),
    ("contains-all, value: '{{ cell }}'", "c a,b", "c a b"),
    (r"regex, value: '^\d{3}$'", "123", "1234"),
    ("regex, value: '^{{ sum }}$'", "1+1 (approx.)", "11 approx!"),
    ("regex, value: oslo, ignore_case: true", "OSLO", "Bergen"),
    ("json-schema", "[1]", "[NaN]"),
    ("json-schema", "{}", "```json\n{}\n```"),
    ("json-schema", "{}", "[" * 5000),
    ("json-schema, allow_fence: true", "```json\n{}\n```", "Sure: {}"),
    (PERSON, '{"age": 3}', '{"age": -1}'),
    (KEYED, '{"n_a": 1}', '{"n_a": "x"}'),
    (KEYED, '{"n_a": 1}', '{"m": 1}'),
    (LOCAL_REF, "[]", "{}"),
    ("json-schema, value: {pattern: '^{{ sum }}'}", '"1+1 (approx.)"', '"11 approx."'),
    ("""json-schema, value: '{"const": {{ n }}}'""", "42", "43"),
    (POINTER + "/a/1, value: 1", '{"a": [0, 1.0]}', '{"a": [0, true]}'),
    (POINTER + "/a, value: '1'", '{"a": "1"}', '{"a": 1}'),
    (POINTER + "/a, value: null", '{"a": null}', "{}"),
    (POINTER + "/a, value: '{{ n }}'", '{"a": 42}', '{"a": 43}'),
    (POINTER + "'/{{ key }}', value: '{{ n }}'", '{"a/b": "42"}', '{"a": {"b": "42"}}'),
    (POINTER + "'', value: '{{ words }}', ignore_case: true", '["FJORD", 7]', '["fjord"]'),
    ("number, value: 1234.5", "2 + 2 is $1,234.50.", "1234"),
    ("number, value: 0.4, tolerance: 0.1", "0.3", "0.29"),
    ("number, value: 200, relative_tolerance: 0.01", "202", "203"),
    ("number, value: -5", "It is −5", "3-5"),
    ("number, value: 5", "5", "1,5"),
    ("number, value: 0.5", "1/2", "1/0"),
    ("number, value: 5, pick: first", "5, not 6", "6, not 5"),
    ("number, value: 5, pick: only", "five: 5", "4 or 5"),
    ("number, value: 5", "0.5e1", "5e99999999"),
]


@pytest.mark.parametrize(("keys", "good", "bad"), CHECKS, ids=range(len(CHECKS)))
def test_a_check_and_its_negations(keys, good, bad):
    def outcomes(text):
        graded = [Bench().grade(case_of(text, **FIELDS), reply) for reply in (good, bad)]
        return [(each.status, each.score) for each in graded]

    passed, failed = ("passed", 1), ("failed", 0)
    assert outcomes(f"{{type: {keys}}}") == [passed, failed]
    assert (
        outcomes(f"{{type: not-{keys}}}") == outcomes(f"{{negate: true, type: {keys}}}") == [failed, passed]
    )


@pytest.mark.parametrize(
    "keys",
    [
        *dict.fromkeys(keys for keys, _, _ in CHECKS),
        "not-token-f1, value: a b, threshold: 0.3, weight: 2, id: f, informational: true",
        "latency-under, value: 2s",
        "python, function: 'a:b', depends_on: x.txt, timeout: 2m",
        "rubric, rubric: Kind, choices: {1: 1, no: 0}, model: openai/gpt-5, sees: reply",
        "rubric, rubric: Kind, criteria: [tone, {name: facts, weight: 2}]",
    ],
)
def test_an_assertion_survives_storage(keys):
    first = assertion(f"{{type: {keys}}}")
    stored = json.dumps(first.model_dump(mode="json", by_alias=True, exclude_unset=True), sort_keys=True)
    assert parse_assertion(json.loads(stored), Location("snapshot")) == first


@pytest.mark.parametrize(
    ("keys", "reply", "reason"),
    [
        ("equals, value: Oslo", "Oslo\n", 'Expected the reply to equal "Oslo"; received "Oslo\\n".'),
        (
            "not-contains, value: sorry",
            "sorry",
            'Expected the reply not to contain "sorry"; received "sorry".',
        ),
        ("contains-all, value: [a, b, c]", "b", 'to contain "a" and "c"; received "b".'),
        (PERSON, '{"age": -1}', "where at $.age: -1 is less than the minimum of 0"),
        (POINTER + "/a, value: 1", '{"a": 2}', 'to have 1 at "/a"; received 2.'),
        ("number, value: 5, tolerance: 0.5", "none", 'number 5 ± 0.5; received no numbers in "none".'),
        ("equals, value: a", "\ud800", 'received "\ufffd".'),
        (POINTER + "/a, value: 1", '{"a": "\\ud800"}', 'received "\ufffd".'),
    ],
    ids=range(8),
)
def test_a_failure_says_what_was_expected_and_received(keys, reply, reason):
    assert reason in Bench().grade(case_of(f"{{type: {keys}}}"), reply).reason


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("contians, value: a", "Did you mean `contains`?"),
        ("contains, valeu: a", "Did you mean `value`?"),
        ("contains", "`value`"),
        ("contains, value: ''", "found in every reply"),
        ("contains-any, value: [a, '']", "found in every reply"),
        ("contains-all, value: []", "value"),
        ("regex, value: ''", "found in every reply"),
        ("regex, value: '({{ x }}'", "not a regular expression"),
        ("not-contains, value: a, negate: true", "already negated"),
        ("json-schema, value: {type: text}", "schema is wrong at $.type"),
        ("json-schema, value: {type: text, title: '{{ x }}'}", "schema is wrong at $.type"),
        ("json-schema, value: schema.json", "not JSON"),
        ("json-schema, value: {items: {pattern: '('}}", "not a regular expression"),
        ("json-schema, value: {items: {$ref: '#/$defs/gone'}}", "not in this schema"),
        ("json-schema, value: {$schema: mine}", "no known draft"),
        (POINTER + "a.b, value: 1", "not a JSON Pointer"),
        ("number, value: many", "not a number"),
        ("cost-under, value: 0", "above 0"),
        ("token-f1, value: '?'", "no words"),
        ("rubric, rubric: ' '", "rubric is empty"),
        ("rubric, rubric: x, choices: {a: 1, A: 0}", "differ"),
        ("rubric, rubric: x, choices: {a: 7, b: 0}", "choices.a"),
        ("rubric, rubric: x, choices: {a: 1, b: 0}, criteria: [c]", "not both"),
        ("rubric, rubric: x, sees: prompt", "Add `reply`"),
    ],
)
def test_a_bad_assertion_is_refused_with_its_place(keys, message):
    with pytest.raises(InputError) as caught:
        assertion(f"{{type: {keys}}}")
    assert str(caught.value).startswith("campaign.yaml:1: ")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("value: a\ntype: nope", [2]),
        ("value: a", [1]),
        ("contains", [1]),
        ("type: contains\nvalue: a\nwieght: 1\nthreshold: 7", [3, 4]),
    ],
)
def test_each_fault_has_its_own_line(text, lines):
    with pytest.raises(InputError) as caught:
        assertion(text)
    assert [problem.where.line for problem in caught.value.problems] == lines


def test_a_number_in_a_json_case_file_is_text():
    assert parse_assertion({"type": "contains-all", "value": [42, True]}, Location("c")).value == (
        "42",
        "true",
    )


def test_placeholders_are_listed_once():
    assert assertion("{type: contains-any, value: ['{{a}}', '{{ b }} {{a}}']}").placeholders() == ("a", "b")
    rubric = assertion("{type: rubric, rubric: '{{a}}', criteria: [{name: n, description: '{{b}}'}]}")
    assert rubric.placeholders() == ("a", "b")


@pytest.mark.parametrize("kind", ["contains", "not-contains", "contains-all", "regex", "token-f1", "number"])
def test_a_value_that_a_case_leaves_empty_is_an_error(kind):
    bench, case = Bench(), case_of(f"{{type: {kind}, value: '{{{{ expected }}}}'}}", expected="")
    with pytest.raises(InputError, match=f"Case `c1`, assertion `{kind}`"):
        bench.grader.check(case)
    assert (bench.grade(case, "anything").status, bench.stored) == ("errored", {})


def test_a_remote_ref_is_refused_and_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/schema.json"
        with pytest.raises(InputError, match="fetches none"):
            assertion(f"{{type: json-schema, value: {{$ref: '{url}'}}}}")
        case = case_of("{type: json-schema, value: '{{ schema }}'}", schema={"items": {"$ref": url}})
        assert Bench().grade(case, "[1]").status == "errored"
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("keys", "shape"),
    [
        ("not-regex, value: '(a|aa)+$'", "%s"),
        ("json-schema, value: {pattern: '(a|aa)+$'}", '"%s"'),
        (
            "json-schema, value: {additionalProperties: false, patternProperties: {'(a|aa)+$': {}}}",
            '{"%s": 1}',
        ),
        (
            "json-schema, value: {$schema: 'http://json-schema.org/draft-07/schema#', "
            "items: {$ref: '#'}, pattern: '(a|aa)+$'}",
            '["%s"]',
        ),
    ],
)
def test_endless_backtracking_is_stopped(keys, shape, monkeypatch):
    monkeypatch.setattr(patterns, "PATTERN_SECONDS", 0.02)
    graded = Bench().grade(case_of(f"{{type: {keys}}}"), shape % ("a" * 80 + "!"))
    assert (graded.status, graded.score) == ("errored", None)
    assert "backtracking" in graded.reason


@pytest.mark.parametrize(
    ("value", "reply", "score"),
    [
        ("the cat sat", "The cat, the dog!", 4 / 7),
        ("a", "?", 0),
        ("東京都", "京都", 0.8),
        ("किताब", "कातिब", 0),
    ],
)
def test_token_f1(value, reply, score):
    assert Bench().grade(case_of(f"{{type: token-f1, value: {value}}}"), reply).score == pytest.approx(score)


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ("latency-under, value: 1501", "passed"),
        ("latency-under, value: 1.5s", "failed"),
        ("tokens-under, value: 101", "passed"),
        ("tokens-under, value: 100", "failed"),
        ("cost-under, value: 0.02", "passed"),
        ("cost-under, value: 0.01", "failed"),
        ("run-succeeded", "passed"),
    ],
)
def test_limits_on_use(keys, status):
    reply = Reply("ok", Usage(input=50, cache_read=30, output=20))
    assert Bench().grade(case_of(f"{{type: {keys}}}"), reply, cost_usd=0.01, latency_ms=1500).status == status


@pytest.mark.parametrize("kind", ["tokens-under", "cost-under"])
def test_unknown_use_is_not_taken_for_none(kind):
    assert Bench().grade(case_of(f"{{type: {kind}, value: 5}}"), "ok").status == "errored"
