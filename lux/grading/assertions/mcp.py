"""Assertions on what an MCP server offers."""

from __future__ import annotations

from typing import ClassVar

from lux.core.templates import as_text, render
from lux.core.text import shorten
from lux.grading.assertion import Check, Finding, Needs, Template, Values, quoted
from lux.grading.assertions.structured import strings_in
from lux.grading.assertions.tools import holds
from lux.grading.filling import filled_term
from lux.grading.grade import Run
from lux.spec.base import Data, Text


class ToolListed(Check):
    """The MCP server lists `tool`. Other keys say what its description and input schema must hold."""

    tool: Text
    description_contains: Template | None = None
    input_schema: dict[str, Data] | None = None
    """Keys that its input schema must have, at any depth, with these values."""

    needs: ClassVar[Needs] = "tool list"
    about: ClassVar[str] = "the server"

    def templates(self) -> tuple[str, ...]:
        return (self.tool, self.description_contains or "", *strings_in(self.input_schema))

    def check_values(self, values: Values) -> None:
        for template in (self.tool, self.description_contains):
            if template is not None:
                filled_term(template, values)

    def examine(self, run: Run) -> Finding:
        values, tools = run.values, run.transcript.tools if run.transcript else ()
        name = render(self.tool, values)
        expectation = f"list {quoted(name)}"
        if (tool := next((each for each in tools if each.name == name), None)) is None:
            return Finding(False, expectation, shorten(", ".join(each.name for each in tools)) or "no tools")
        if (term := render(self.description_contains or "", values)) not in tool.description:
            return Finding(False, f"{expectation} described with {quoted(term)}", quoted(tool.description))
        if self.input_schema and not holds(self.input_schema, tool.schema, values):
            wanted = shorten(as_text(self.input_schema))
            return Finding(
                False, f"{expectation} with the schema {wanted}", shorten(as_text(tool.schema), 400)
            )
        return Finding(True, expectation, "it")
