"""Offering tools to a model, in each provider's dialect."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import orjson

from lux.core.replies import Message
from lux.core.templates import as_text
from lux.core.transcript import Tool, ToolCall, ToolResult
from lux.models import wire


@dataclass(frozen=True, slots=True)
class Step:
    """A reply that called tools, and what they returned."""

    text: str
    calls: tuple[ToolCall, ...]
    results: tuple[ToolResult, ...]


@dataclass(frozen=True, slots=True)
class ToolUse:
    tools: tuple[Tool, ...]
    history: tuple[Message | Step, ...]

    @property
    def size(self) -> int:
        """At least the bytes that any dialect bills for, with its wrapping."""
        return len(orjson.dumps(self)) + 64 * (len(self.tools) + len(self.history))


@dataclass(frozen=True)
class Dialect:
    offer: Callable[[Tool], wire.Fields]
    step: Callable[[Step], Sequence[wire.Fields]]
    calls: Callable[[wire.Fields], Sequence[ToolCall]]
    """Those in a response."""
    system_apart: bool = False

    def request(self, use: ToolUse) -> wire.Fields:
        """The fields that replace those of a plain request."""
        messages: list[wire.Fields] = []
        for item in use.history:
            if isinstance(item, Step):
                messages += self.step(item)
            elif not (self.system_apart and item.role == "system"):
                messages.append({"role": item.role, "content": item.content})
        return {"messages": messages, **({"tools": list(map(self.offer, use.tools))} if use.tools else {})}


def _function(tool: Tool) -> wire.Fields:
    about = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": about}


def _function_step(step: Step, arguments: Callable[[object], object]) -> list[wire.Fields]:
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": arguments(call.input)},
        }
        for call in step.calls
    ]
    return [{"role": "assistant", "content": step.text, "tool_calls": calls}]


def _openai_step(step: Step) -> list[wire.Fields]:
    results = [{"role": "tool", "tool_call_id": each.id, "content": each.text} for each in step.results]
    return [*_function_step(step, as_text), *results]


def _ollama_step(step: Step) -> list[wire.Fields]:
    results = [{"role": "tool", "tool_name": each.name, "content": each.text} for each in step.results]
    return [*_function_step(step, _object), *results]


def _function_calls(message: object) -> list[ToolCall]:
    calls = []
    for call in _items(wire.fields(message).get("tool_calls")):
        function = wire.fields(call.get("function"))
        given = function.get("arguments") or {}
        # Arguments that are not JSON stay text, and the model is told so.
        parsed = wire.parse(given.encode(errors="replace")) if isinstance(given, str) else given
        name = wire.string(function.get("name"))
        calls.append(
            ToolCall(name, parsed if isinstance(parsed, dict) else given, wire.string(call.get("id")))
        )
    return calls


def _anthropic_step(step: Step) -> list[wire.Fields]:
    said = [{"type": "text", "text": step.text}] if step.text.strip() else []
    calls = [{"type": "tool_use", "id": c.id, "name": c.name, "input": _object(c.input)} for c in step.calls]
    results = [
        {"type": "tool_result", "tool_use_id": each.id, "content": each.text, "is_error": each.is_error}
        for each in step.results
    ]
    return [{"role": "assistant", "content": [*said, *calls]}, {"role": "user", "content": results}]


def _anthropic_calls(data: wire.Fields) -> list[ToolCall]:
    return [
        ToolCall(wire.string(block.get("name")), block.get("input") or {}, wire.string(block.get("id")))
        for block in _items(data.get("content"))
        if block.get("type") == "tool_use"
    ]


def _items(value: object) -> list[wire.Fields]:
    return list(map(wire.fields, value)) if isinstance(value, list) else []


def _object(value: object) -> object:
    return value if isinstance(value, dict) else {}


_OPENAI = Dialect(
    _function,
    _openai_step,
    lambda data: _function_calls(wire.fields(wire.first(data.get("choices"))).get("message")),
)
DIALECTS = {
    "openai": _OPENAI,
    "openrouter": _OPENAI,
    "ollama": Dialect(_function, _ollama_step, lambda data: _function_calls(data.get("message"))),
    "anthropic": Dialect(
        lambda tool: {"name": tool.name, "description": tool.description, "input_schema": tool.schema},
        _anthropic_step,
        _anthropic_calls,
        system_apart=True,
    ),
}
