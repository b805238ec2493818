"""Read the JSON lines that one Claude Code process writes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from decimal import Decimal

from lux.core.money import Usage
from lux.core.replies import Reply
from lux.core.transcript import Event, Said, ToolCall, ToolResult
from lux.models import wire
from lux.models.cli_program import Program, count, objects
from lux.models.provider import CallFailed, InDoubt

_BY_MODEL = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens")
_BY_TURN = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
# It adds up costs as floats, which leaves noise in the last digits.
_COST_DIGITS = 10
OVER_BUDGET, OUT_OF_TURNS = "error_max_budget_usd", "error_max_turns"


class ClaudeStream:
    """Usage is read from the result alone: assistant events repeat theirs, and guess at the output."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._tools: dict[str, str] = {}
        self._last_said = ""
        self.began = False
        self.answered = False
        """Whether a model has replied, so that something was billed."""
        self.model: str | None = None
        self.result: Mapping[str, object] = {}

    def feed(self, line: Mapping[str, object]) -> list[Event]:
        kind, message = line.get("type"), wire.fields(line.get("message"))
        self.began |= bool(line)
        if kind == "result":
            self.result = line
        elif kind == "assistant" and message.get("model") != "<synthetic>":
            self.answered = True
            return list(self._said(message, is_subagent=bool(line.get("parent_tool_use_id"))))
        elif kind == "user":
            blocks = objects(message.get("content"))
            return [self._returned(block) for block in blocks if block.get("type") == "tool_result"]
        return []

    def _said(self, message: Mapping[str, object], *, is_subagent: bool) -> Iterator[Event]:
        if not is_subagent:
            self.model = wire.string(message.get("model")) or self.model
        for block in objects(message.get("content")):
            id, name = wire.string(block.get("id")), wire.string(block.get("name"))
            if block.get("type") == "tool_use" and not (id and id in self._tools):
                self._tools[id] = name
                yield ToolCall(name, block.get("input"), id)
            elif block.get("type") == "text" and not is_subagent and (text := wire.string(block.get("text"))):
                self._last_said = text
                yield Said("assistant", text)

    def _returned(self, block: Mapping[str, object]) -> ToolResult:
        id, content = wire.string(block.get("tool_use_id")), block.get("content")
        parts = (wire.string(part.get("text")) or f"({part.get('type')})" for part in objects(content))
        text = content if isinstance(content, str) else "\n".join(parts)
        return ToolResult(self._tools.get(id, ""), text, block.get("is_error") is True, id)

    @property
    def text(self) -> str:
        text = self.result.get("result")
        return text if isinstance(text, str) and not self.result.get("is_error") else self._last_said

    @property
    def usage_is_running_total(self) -> bool:
        return bool(wire.fields(self.result.get("modelUsage")))

    @property
    def usage(self) -> Usage | None:
        """By model where it is given, since only that takes in subagents."""
        if self.usage_is_running_total:
            models = map(wire.fields, wire.fields(self.result["modelUsage"]).values())
            usage = sum((Usage(*(count(each, key) or 0 for key in _BY_MODEL)) for each in models), Usage())
        else:
            usage = Usage(*(count(wire.fields(self.result.get("usage")), key) or 0 for key in _BY_TURN))
        return usage if usage.total else None

    @property
    def cost(self) -> Decimal | None:
        """A crash may report zero, so zero is not believed."""
        cost = self.result.get("total_cost_usd")
        if isinstance(cost, bool) or not isinstance(cost, int | float) or not 0 < cost < 1e9:
            return None
        return Decimal(str(round(cost, _COST_DIGITS)))

    def failure(self, code: int, log: str) -> CallFailed | None:
        """Reaching one of its limits is no accident."""
        if not self.result:
            return self._program.crash(code, log, began=self.began)
        subtype = wire.string(self.result.get("subtype")) or "success"
        if subtype in (OVER_BUDGET, OUT_OF_TURNS) or (
            subtype == "success" and not self.result.get("is_error")
        ):
            return None
        errors = self.result.get("errors")
        listed = " ".join(map(str, errors)) if isinstance(errors, list) else ""
        message = wire.string(self.result.get("result")) or listed or subtype
        return self._program.failure(count(self.result, "api_error_status"), message)

    def reply(self, code: int, log: str) -> Reply:
        if failure := self.failure(code, log):
            raise InDoubt(str(failure), retry=False) if self.answered else failure
        cost = None if self._program.spec.price else self.cost
        if self.result.get("stop_reason") == "refusal":
            return Reply(self.text, self.usage, cost, self.model, "refusal")
        cut_off = self.result.get("stop_reason") == "max_tokens"
        return Reply(self.text, self.usage, cost, self.model, "length" if cut_off else "stop")
