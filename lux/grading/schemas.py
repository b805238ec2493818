"""JSON Schema validation that fetches nothing, and whose patterns have a time limit."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from lux.core.text import shorten
from lux.grading.assertion import CannotGrade
from lux.grading.patterns import compiled, search


def misfit(schema_text: str, data: object) -> str | None:
    """The most telling way in which `data` breaks the schema, if it does."""
    try:
        error = best_match(validator_of(schema_text).iter_errors(data))  # type: ignore[arg-type]
    except RecursionError:
        raise CannotGrade("The schema refers to itself without end, or the reply nests too deeply.") from None
    return None if error is None else f"at {error.json_path}: {shorten(error.message)}"


@lru_cache(maxsize=256)
def validator_of(schema_text: str) -> Validator:
    try:
        schema = json.loads(schema_text)
    except ValueError as error:
        raise CannotGrade(f"The schema is not JSON ({error}). Write it out as keys and values.") from None
    draft = _draft(schema)
    try:
        draft.check_schema(schema, format_checker=None)  # type: ignore[call-arg]
    except SchemaError as error:
        raise CannotGrade(f"The schema is wrong at {error.json_path}: {shorten(error.message)}.") from None
    root = specification_with(draft.META_SCHEMA["$schema"]).create_resource(schema)
    _check_part(root, Registry().resolver_with_root(root))
    # With a registry of its own, jsonschema does not fall back on fetching a `$ref`.
    return _time_limited(draft)(schema, registry=Registry())


def _draft(schema: Any) -> type[Validator]:
    if not isinstance(schema, dict) or "$schema" not in schema:
        return Draft202012Validator
    draft = isinstance(schema["$schema"], str) and validators.validator_for(schema, default=None)  # type: ignore[arg-type]
    if not draft:
        raise CannotGrade(f"`{schema['$schema']}` is no known draft of JSON Schema. Remove `$schema`.")
    return draft


def _check_part(part: Resource[Any], resolver: Any) -> None:
    """Find, before any reply is paid for, what jsonschema would trip over only on meeting it."""
    if not isinstance(part.contents, dict):
        return
    resolver = resolver.in_subresource(part)
    # On meeting this key, jsonschema goes back to its own validator, which has no time limit.
    part.contents.pop("$schema", None)
    for reference in (part.contents[key] for key in ("$ref", "$dynamicRef") if key in part.contents):
        try:
            resolver.lookup(str(reference))
        except (Unresolvable, ValueError):
            raise CannotGrade(
                f"`{reference}` is not in this schema, and lux fetches none. Copy it under `$defs`."
            ) from None
    for pattern in (part.contents.get("pattern", ""), *part.contents.get("patternProperties", ())):
        compiled(pattern)
    for child in part.subresources():
        _check_part(child, resolver)


@cache
def _time_limited(draft: type[Validator]) -> type[Validator]:
    def pattern(validator: Any, pattern: str, data: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(data, str) and not search(pattern, data):
            yield ValidationError(f"{data!r} does not match {pattern!r}")

    def by_pattern(validator: Any, parts: Any, data: Any, schema: Any) -> Iterator[ValidationError]:
        for pattern, part in parts.items() if isinstance(data, dict) else ():
            for key in (key for key in data if search(pattern, key)):
                yield from validator.descend(data[key], part, path=key, schema_path=pattern)

    def additional(validator: Any, part: Any, data: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(data, dict):
            patterns = schema.get("patternProperties", ())
            rest = {key: item for key, item in data.items() if not any(search(p, key) for p in patterns)}
            named = {"properties": schema.get("properties", {})}
            yield from draft.VALIDATORS["additionalProperties"](validator, part, rest, named)

    keywords = {"pattern": pattern, "patternProperties": by_pattern, "additionalProperties": additional}
    extended: type[Validator] = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
    return extended
