"""The assertion types by name, and the reading of one from a file."""

from __future__ import annotations

from lux.core.errors import InputError, Location, Problem, Problems
from lux.core.registry import Registry
from lux.core.yaml_source import YamlMap
from lux.grading.assertion import NEGATION, Assertion
from lux.spec.base import snake_case
from lux.spec.validation import locator, validate

ASSERTIONS: Registry[type[Assertion]] = Registry(
    "assertion type",
    "lux.assertions",
    {
        "equals": "lux.grading.assertions.text:Equals",
        "contains": "lux.grading.assertions.text:Contains",
        "contains-any": "lux.grading.assertions.text:ContainsAny",
        "contains-all": "lux.grading.assertions.text:ContainsAll",
        "regex": "lux.grading.assertions.text:Regex",
        "token-f1": "lux.grading.assertions.text:TokenF1",
        "json-schema": "lux.grading.assertions.structured:JsonSchema",
        "json-pointer-equals": "lux.grading.assertions.structured:JsonPointerEquals",
        "number": "lux.grading.assertions.numbers:Number",
        "latency-under": "lux.grading.assertions.numbers:LatencyUnder",
        "tokens-under": "lux.grading.assertions.numbers:TokensUnder",
        "cost-under": "lux.grading.assertions.numbers:CostUnder",
        "run-succeeded": "lux.grading.assertions.numbers:RunSucceeded",
        "file-exists": "lux.grading.assertions.files:FileExists",
        "file-contains": "lux.grading.assertions.files:FileContains",
        "file-matches": "lux.grading.assertions.files:FileMatches",
        "file-json-pointer-equals": "lux.grading.assertions.files:FileJsonPointerEquals",
        "glob-count": "lux.grading.assertions.files:GlobCount",
        "artifact-bytes-under": "lux.grading.assertions.files:ArtifactBytesUnder",
        "command-exits-zero": "lux.grading.assertions.command:CommandExitsZero",
        "tool-called": "lux.grading.assertions.tools:ToolCalled",
        "tool-order": "lux.grading.assertions.tools:ToolOrder",
        "tool-listed": "lux.grading.assertions.mcp:ToolListed",
        "no-error-results": "lux.grading.assertions.tools:NoErrorResults",
        "interrupt-count": "lux.grading.assertions.tools:InterruptCount",
        "skill-triggered": "lux.grading.assertions.tools:SkillTriggered",
        "python": "lux.grading.assertions.python:Python",
        "agrees-with-label": "lux.grading.agreement:AgreesWithLabel",
        "rubric": "lux.grading.assertions.rubric:Rubric",
    },
)


def parse_assertion(raw: object, where: Location) -> Assertion:
    """Raises `InputError`, with the line of each fault where `raw` knows its lines."""
    if isinstance(raw, Assertion):
        return raw
    if not isinstance(raw, dict):
        message = "An assertion is keys and values, such as `{type: contains, value: Oslo}`."
        raise InputError(Problem(where, message))
    key = next((key for key in raw if snake_case(str(key)) == "type"), "type")
    type_line = Location(where.file, raw.lines.get(key, raw.line)) if isinstance(raw, YamlMap) else where
    problems = Problems()
    with problems.collect(type_line):
        kind = _kind(raw.get(key))
        if "path" in raw and kind is ASSERTIONS.get("json-pointer-equals"):
            raise InputError(
                "`json-pointer-equals` reads the reply. For a file, use `file-json-pointer-equals`."
            )
    problems.raise_any()
    return validate(kind, raw, locator(raw, where))


def _kind(name: object) -> type[Assertion]:
    if not isinstance(name, str) or not name:
        raise InputError(f"An assertion needs a `type`. Choose from: {', '.join(ASSERTIONS.names())}.")
    kind = ASSERTIONS.get(name.removeprefix(NEGATION))
    if not (isinstance(kind, type) and issubclass(kind, Assertion)):
        raise InputError(f"The plug-in for `{name}` is not a subclass of lux.grading.assertion.Assertion.")
    return kind
