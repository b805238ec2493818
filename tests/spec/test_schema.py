import pytest
from jsonschema import Draft202012Validator

from lux.core.errors import Problems
from lux.core.yaml_source import load_yaml, resolved
from lux.spec.cases import AssertionSpec
from lux.spec.schema import campaign_schema
from tests.support.specs import FULL, SHORT, read_campaign


class Contains(AssertionSpec):
    value: str


SCHEMA = campaign_schema([Contains])


def accepts(text, schema=SCHEMA):
    return Draft202012Validator(schema).is_valid(resolved(load_yaml(text, "c", Problems())))


def test_it_is_a_schema_that_describes_every_key():
    Draft202012Validator.check_schema(SCHEMA)
    assert [key for key, schema in SCHEMA["properties"].items() if "description" not in schema] == []


@pytest.mark.parametrize(
    "text",
    [
        FULL,
        SHORT.replace("triage", "2024"),
        SHORT.replace("cases.csv", "[a.csv, {prompt: hi, assertions: [{type: contains, value: 5}]}]"),
        SHORT + "optimizer: reflective\nbudget: {max_cost_usd: 5}",
        SHORT + "optimizer: [demos, {type: reflective}]",
        SHORT + "repetitions: 3\nhidden: notes\njudge: openai/gpt-5",
        SHORT + "promotion: {confidence: 0.9}\nobjectives: {constraints: {metric: tokens, max: 9}}",
        SHORT + "defaults: {assertions: {type: contains, value: a}}",
    ],
)
def test_it_accepts_what_lux_does(tmp_path, text):
    assert read_campaign(tmp_path, text)[1] == []
    assert accepts(text)


@pytest.mark.parametrize(
    "line",
    [
        "budjet: {}",
        "budget: {maxCalls: -1}",
        "budget: {max_wall_time: -1}",
        "optimizer: genetic",
        "optimizer: {max_demos: 3}",
        "repetitions: 0",
        "  b: {driver: subprocess, function: 'a:b'}",
        "  b: {function: 'a:b'}",
        "  b: {model: gpt-5}",
        "  b: openai/gpt-5",
        "defaults: {assertions: [{type: contains, valu: a}]}",
    ],
)
def test_it_refuses_what_lux_does(line):
    assert not accepts(SHORT + line)


def test_assertions_given_by_name_are_tied_to_their_type():
    schema = campaign_schema({"contains": Contains})
    assert accepts(FULL, schema)
    assert not accepts(FULL.replace("type: contains", "type: contians"), schema)
