"""Assertions on a reply that is JSON."""

from __future__ import annotations

import json
import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NoReturn, Self

from pydantic import field_validator, model_validator

from lux.core.templates import as_text, placeholders, render
from lux.core.text import shorten
from lux.grading.assertion import CannotGrade, Check, Finding, Values, quoted
from lux.grading.filling import filled_pattern, sole_placeholder
from lux.grading.grade import Run
from lux.spec.base import Data

_FENCED = re.compile(r"```\w*+[ \t]*+\r?\n(.*)```", re.DOTALL)
_POINTER = re.compile(r"(/([^/~]|~[01])*+)*+")
_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")
_ABSENT = object()


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _parsed(text: str) -> object:
    try:
        return json.loads(text, parse_constant=_refuse_constant)
    except RecursionError:
        raise ValueError("nested too deeply") from None


def _shown(value: object) -> str:
    return shorten(json.dumps(value, ensure_ascii=False))


def strings_in(data: object) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from strings_in(item)


class JsonCheck(Check):
    allow_fence: bool = False
    """Also take JSON that is wrapped in one Markdown code fence."""

    @abstractmethod
    def _expectation(self, values: Values) -> str: ...

    @abstractmethod
    def _examine_json(self, data: object, values: Values) -> tuple[bool, str]:
        """Whether it holds, and what was received."""

    def examine(self, run: Run) -> Finding:
        expectation = self._expectation(run.values)
        fenced = _FENCED.fullmatch(run.output.strip())
        if fenced and not self.allow_fence:
            return Finding(False, expectation, f"a code fence, not bare JSON: {quoted(run.output)}")
        try:
            data = _parsed(fenced[1] if fenced else run.output)
        except ValueError as error:
            return Finding(False, expectation, f"text that is not JSON ({error}): {quoted(run.output)}")
        holds, received = self._examine_json(data, run.values)
        return Finding(holds, expectation, received)


class JsonSchema(JsonCheck):
    """The reply is JSON that fits the schema in `value`."""

    value: Data = True
    """The schema, or its JSON text. By default any JSON fits."""

    slow: ClassVar[bool] = True

    @model_validator(mode="after")
    def _is_schema(self) -> Self:
        if self.placeholders() and not isinstance(self.value, str):
            try:
                self.check_values(dict.fromkeys(self.placeholders(), "x"))
            except CannotGrade as error:
                raise ValueError(str(error)) from None
        return self

    def templates(self) -> tuple[str, ...]:
        return tuple(strings_in(self.value))

    def check_values(self, values: Values) -> None:
        from lux.grading.schemas import validator_of

        validator_of(self._schema_text(values))

    def _schema_text(self, values: Values) -> str:
        if isinstance(self.value, str):
            return render(self.value, values)
        return json.dumps(_filled_schema(self.value, values), sort_keys=True)

    def _expectation(self, values: Values) -> str:
        return "be JSON" if self.value is True else "be JSON that fits the schema"

    def _examine_json(self, data: object, values: Values) -> tuple[bool, str]:
        from lux.grading.schemas import misfit

        fault = misfit(self._schema_text(values), data)
        return fault is None, _shown(data) + (f", where {fault}" if fault else "")


def _filled_schema(part: object, values: Values, key: str = "") -> object:
    if isinstance(part, dict):
        return {name: _filled_schema(item, values, name) for name, item in part.items()}
    if isinstance(part, list):
        return [_filled_schema(item, values) for item in part]
    if isinstance(part, str):
        return filled_pattern(part, values) if key == "pattern" else render(part, values)
    return part


class JsonPointerEquals(JsonCheck):
    """The reply is JSON that has `value` at `pointer`."""

    pointer: str
    """Such as `/items/0/name`. The empty pointer is the whole reply."""
    value: Data
    ignore_case: bool = False

    @classmethod
    def keeps_null(cls, key: str) -> bool:
        return key == "value"

    @field_validator("pointer")
    @classmethod
    def _is_pointer(cls, pointer: str) -> str:
        if not _POINTER.fullmatch(pointer):
            raise ValueError(
                f"`{pointer}` is not a JSON Pointer. Write `/items/0/name`, "
                "with `~0` for `~` and `~1` for `/`."
            )
        return pointer

    def templates(self) -> tuple[str, ...]:
        return (self.pointer, *strings_in(self.value))

    def _pointer(self, values: Values) -> str:
        steps = {name: as_text(values[name]) for name in placeholders(self.pointer)}
        return render(self.pointer, {n: s.replace("~", "~0").replace("/", "~1") for n, s in steps.items()})

    def _expectation(self, values: Values) -> str:
        return f"have {_shown(_filled(self.value, values))} at {quoted(self._pointer(values))}"

    def _examine_json(self, data: object, values: Values) -> tuple[bool, str]:
        found = _at(data, self._pointer(values))
        if found is _ABSENT:
            return False, f"nothing there in {_shown(data)}"
        return self._same(_filled(self.value, values), found), _shown(found)

    def _same(self, wanted: object, found: object) -> bool:
        if isinstance(wanted, _Cell) and not isinstance(found, str):
            try:
                wanted = _parsed(wanted)
            except ValueError:
                return False
        if isinstance(wanted, dict) and isinstance(found, dict):
            return wanted.keys() == found.keys() and all(self._same(wanted[k], found[k]) for k in wanted)
        if isinstance(wanted, list) and isinstance(found, list):
            return len(wanted) == len(found) and all(map(self._same, wanted, found))
        if self.ignore_case and isinstance(wanted, str) and isinstance(found, str):
            return wanted.casefold() == found.casefold()
        # In Python, True == 1.
        return wanted == found and isinstance(wanted, bool) == isinstance(found, bool)


class _Cell(str):
    """Text from a case. A CSV cell has no type, so `42` stands for the number as well as the text."""

    __slots__ = ()


def _filled(data: object, values: Values) -> object:
    if isinstance(data, dict):
        return {key: _filled(item, values) for key, item in data.items()}
    if isinstance(data, list):
        return [_filled(item, values) for item in data]
    if not isinstance(data, str):
        return data
    if (name := sole_placeholder(data)) is None:
        return render(data, values)
    return _Cell(values[name]) if isinstance(values[name], str) else values[name]


def _at(data: object, pointer: str) -> object:
    for escaped in pointer.split("/")[1:]:
        step = escaped.replace("~1", "/").replace("~0", "~")
        if isinstance(data, dict) and step in data:
            data = data[step]
        elif isinstance(data, list) and _INDEX.fullmatch(step) and int(step) < len(data):
            data = data[int(step)]
        else:
            return _ABSENT
    return data
