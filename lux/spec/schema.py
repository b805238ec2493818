"""The campaign file's JSON Schema, for editors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from lux.spec.base import Spec, listed
from lux.spec.campaign import Campaign
from lux.spec.cases import AssertionSpec

_TEXT = {"type": "string"}
_SCALAR = {"type": ["string", "number", "boolean"]}


class _AsWritten(GenerateJsonSchema):
    """Describes what a user may write, which is more than what the models hold."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        # lux reads an unquoted `2024` or `true` as text wherever text is wanted.
        return super().str_schema(schema) | _SCALAR

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        described = super().function_before_schema(schema)
        if schema["function"]["function"] is listed and "items" in described:
            return _one_or_more(described["items"], described)
        return described

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        described = super().model_schema(schema)
        if spellings := _other_spellings(described.get("properties", {})):
            described["patternProperties"] = spellings
        if issubclass(schema["cls"], Spec) and (short := schema["cls"].shorthand_schema()):
            return {"description": described.pop("description", ""), "anyOf": [described, short]}
        return described


def campaign_schema(
    assertions: Sequence[type[AssertionSpec]] | Mapping[str, type[AssertionSpec]],
) -> dict[str, Any]:
    """Given the assertions by name, the schema also ties each `type` to its own keys."""
    named, classes = (
        (assertions, assertions.values()) if isinstance(assertions, Mapping) else ({}, assertions)
    )
    models: list[type[Spec]] = list(dict.fromkeys([Campaign, *classes]))
    references, document = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_AsWritten
    )
    definitions = document["$defs"]
    campaign = definitions.pop("Campaign")
    known = [references[model, "validation"] | _type_names(model, named) for model in models[1:]]
    definitions["Assertion"] = {"anyOf": known} if known else {"type": "object", "required": ["type"]}
    some_assertions = _one_or_more({"$ref": "#/$defs/Assertion"})
    inline_case = {"type": "object", "properties": {"assertions": some_assertions}}
    _widen(definitions["Defaults"]["properties"], "assertions", some_assertions)
    _widen(campaign["properties"], "cases", _one_or_more({"anyOf": [_TEXT, inline_case]}))
    campaign["required"].append("cases")
    return {"$schema": _AsWritten.schema_dialect, **campaign, "title": "lux campaign", "$defs": definitions}


def _type_names(model: type[Spec], named: Mapping[str, type[AssertionSpec]]) -> JsonSchemaValue:
    names = [name for name, assertion in named.items() if assertion is model]
    return {"properties": {"type": {"enum": names}}} if names else {}


def _one_or_more(item: JsonSchemaValue, several: JsonSchemaValue | None = None) -> JsonSchemaValue:
    return {"anyOf": [item, several or {"type": "array", "items": item}]}


def _widen(properties: JsonSchemaValue, key: str, schema: JsonSchemaValue) -> None:
    properties[key] = {"description": properties[key]["description"], **schema}


def _other_spellings(properties: JsonSchemaValue) -> JsonSchemaValue:
    """As patterns, so that an editor accepts these but offers snake_case alone."""
    patterns = {}
    for key, schema in properties.items():
        first, *rest = key.split("_")
        if rest:
            patterns[f"^({first}{''.join(map(str.title, rest))}|{key.replace('_', '-')})$"] = schema
    return patterns
