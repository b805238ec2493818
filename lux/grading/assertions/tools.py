"""Assertions on an agent's tool calls and questions."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from lux.core.templates import as_text, placeholders, render
from lux.core.text import shorten
from lux.core.transcript import Interrupt, InterruptKind, ToolCall, ToolResult, with_results
from lux.grading.assertion import CannotGrade, Check, Finding, Needs, Template, Values, quoted
from lux.grading.assertions.structured import strings_in
from lux.grading.counting import Counted, CountedAsValue
from lux.grading.filling import filled_pattern, filled_term
from lux.grading.grade import Run
from lux.grading.patterns import compiled, search
from lux.spec.base import Data, OneOrMore, Text

_CALLS_SHOWN = 8
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# These name a file without reading it into the agent's context.
_WRITING_TOOLS = {"write", "edit", "multiedit", "apply_patch", "file_change"}


class ToolCheck(Check):
    needs: ClassVar[Needs] = "tools"
    about: ClassVar[str] = "the agent"


class ToolCalled(ToolCheck, Counted):
    """`tool` was called, as often as `count`, `min` and `max` say. Other keys narrow which calls count."""

    tool: Text
    """Its name, in which `*` stands for anything."""
    arguments: dict[str, Data] | None = None
    """Keys that its input must have, with these values."""
    arguments_match: Template | None = None
    """A regular expression that matches in some text of its input."""
    after: Text | None = None
    """A tool that was called before it."""
    result_contains: Template | None = None
    succeeded: bool | None = None
    """Whether its result is not an error."""

    slow: ClassVar[bool] = True

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        try:
            compiled(filled_pattern(self.arguments_match or "", dict.fromkeys(self.placeholders(), "x")))
        except CannotGrade as error:
            raise ValueError(str(error)) from None
        return self

    def templates(self) -> tuple[str, ...]:
        own = (self.tool, self.arguments_match, self.after, self.result_contains, *strings_in(self.arguments))
        return (*filter(None, own), *super().templates())

    def check_values(self, values: Values) -> None:
        for template in (self.tool, self.arguments_match, self.after, self.result_contains):
            if template is not None:
                filled_term(template, values)
        super().check_values(values)

    def examine(self, run: Run) -> Finding:
        values, found = run.values, 0
        tool, waiting_for = render(self.tool, values), self.after and render(self.after, values)
        for call, result in with_results(run.events):
            if not waiting_for:
                found += (
                    _is(call, tool) and self._has_input(call, values) and self._has_result(result, values)
                )
            elif _is(call, waiting_for):
                waiting_for = None
        expectation = f"call {quoted(tool)}{self._conditions(values)} {{n}} ×"
        return self.counted(found, values, expectation, f"{found} × among {_listed(run.tool_calls)}")

    def _has_input(self, call: ToolCall, values: Values) -> bool:
        if self.arguments and not holds(self.arguments, call.input, values):
            return False
        pattern = self.arguments_match and filled_pattern(self.arguments_match, values)
        return not pattern or any(search(pattern, text) for text in strings_in(call.input))

    def _has_result(self, result: ToolResult | None, values: Values) -> bool:
        if self.succeeded is not None and (result is None or result.is_error == self.succeeded):
            return False
        term = self.result_contains and render(self.result_contains, values)
        return not term or (result is not None and term in result.text)

    def _conditions(self, values: Values) -> str:
        parts = {
            "with": self.arguments and as_text(self.arguments),
            "matching": self.arguments_match,
            "after": self.after,
            "and receive": self.result_contains,
        }
        said = "".join(f" {word} {shorten(render(text, values))}" for word, text in parts.items() if text)
        return said + {True: " with success", False: " with an error", None: ""}[self.succeeded]


class ToolOrder(ToolCheck):
    """The `tools` were called in this order, with any others in between."""

    tools: Annotated[tuple[Text, ...], OneOrMore, Field(min_length=1)]

    def examine(self, run: Run) -> Finding:
        calls = iter(run.tool_calls)
        in_order = all(any(_is(call, tool) for call in calls) for tool in self.tools)
        return Finding(in_order, f"call {', then '.join(map(quoted, self.tools))}", _listed(run.tool_calls))


class NoErrorResults(ToolCheck):
    """No call of `tool`, or by default of any tool, returned an error."""

    tool: Text = "*"

    def examine(self, run: Run) -> Finding:
        names = {id(result): call.name for call, result in with_results(run.events)}
        errors = [
            f"{quoted(name, 80)}: {quoted(event.text)}"
            for event in run.events
            if isinstance(event, ToolResult) and event.is_error
            if fnmatchcase(name := names.get(id(event), event.name), self.tool)
        ]
        received = f"{len(errors)} error(s), the first from {errors[0]}" if errors else "none"
        return Finding(not errors, "run without a tool error", received)


class InterruptCount(ToolCheck, CountedAsValue):
    """The agent asked a question or for approval as often as `count`, `min` and `max` say."""

    kind: InterruptKind | None = None
    """Count only `ask`, `approve` or `custom`."""

    def examine(self, run: Run) -> Finding:
        asked = [e.request for e in run.events if isinstance(e, Interrupt) and self.kind in (None, e.kind)]
        received = ", ".join([f"{len(asked)} ×", *(quoted(request, 80) for request in asked[:_CALLS_SHOWN])])
        return self.counted(len(asked), run.values, "interrupt {n} ×", received)


class SkillTriggered(ToolCheck):
    """The agent loaded the skill at some point, or did not if `expect` is false."""

    value: Text | None = None
    """The skill's name. Default: the candidate's."""
    expect: Template = "true"
    """Such as `{{ should_trigger }}`."""

    @model_validator(mode="after")
    def _names_a_skill(self) -> Self:
        if self.value and (self.value.lower() in _TRUTHS or placeholders(self.value)):
            raise ValueError("`value` is the skill's name. Say whether it should be used with `expect`.")
        return self

    def templates(self) -> tuple[str, ...]:
        return (self.expect,)

    def check_values(self, values: Values) -> None:
        self.expected(values)

    def expected(self, values: Values) -> bool:
        text = render(self.expect, values)
        if (truth := _TRUTHS.get(text.strip().lower())) is None:
            raise CannotGrade(f"`expect` is {quoted(text)}. Write true or false.")
        return truth

    def triggered(self, run: Run) -> bool:
        own = run.transcript.skill if run.transcript else None
        if (name := self.value or own) is None:
            return False
        # A `subprocess` agent finds the candidate in a folder named `subject`.
        folders = "|".join(map(re.escape, [name, "subject"] if name == own else [name]))
        file = re.compile(rf"(?<![\w.-])({folders})[/\\]SKILL\.md(?![\w.])")
        return any(_loads(call, name, file) for call in run.tool_calls)

    def examine(self, run: Run) -> Finding:
        expected = self.expected(run.values)
        expectation = "use the skill" if expected else "leave the skill alone"
        return Finding(self.triggered(run) == expected, expectation, _listed(run.tool_calls))


def _loads(call: ToolCall, name: str, file: re.Pattern[str]) -> bool:
    if call.name.lower() == "skill" and isinstance(call.input, dict):
        asked = (call.input.get(key) for key in ("skill", "command", "name"))
        return any(isinstance(each, str) and each.lstrip("/").rpartition(":")[2] == name for each in asked)
    return call.name.lower() not in _WRITING_TOOLS and any(map(file.search, strings_in(call.input)))


def _is(call: ToolCall, tool: str) -> bool:
    return call.name == tool or fnmatchcase(call.name, tool)


def holds(wanted: object, given: object, values: Values) -> bool:
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(
            k in given and holds(wanted[k], given[k], values) for k in wanted
        )
    if isinstance(wanted, list):
        if not isinstance(given, list) or len(given) != len(wanted):
            return False
        return all(holds(item, other, values) for item, other in zip(wanted, given, strict=True))
    if isinstance(wanted, str):
        # A table's cell has no type, so it stands for the number as well as the text.
        return render(wanted, values) == (as_text(given) if placeholders(wanted) else given)
    return wanted == given and isinstance(wanted, bool) == isinstance(given, bool)


def _listed(calls: Iterable[ToolCall]) -> str:
    shown = [f"{call.name} {shorten(as_text(call.input), 80)}" if call.input else call.name for call in calls]
    more = f"; and {len(shown) - _CALLS_SHOWN:,} more" if len(shown) > _CALLS_SHOWN else ""
    return f"the calls {'; '.join(shown[:_CALLS_SHOWN])}{more}" if shown else "no tool calls"
