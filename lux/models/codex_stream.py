"""Read the JSON lines that one `codex exec` process writes."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

import orjson

from lux.core.money import Usage
from lux.core.replies import Reply
from lux.core.transcript import Event, Said, ToolCall, ToolResult
from lux.models import wire
from lux.models.cli_program import Program, count
from lux.models.provider import CallFailed, InDoubt

_STATUS = re.compile(r"\bstatus:? ([45]\d\d)\b")
_INPUTS = {
    "command_execution": ("command",),
    "file_change": ("changes",),
    "web_search": ("query",),
    "mcp_tool_call": (),
}


class CodexStream:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._called: set[str] = set()
        self._began = self._completed = False
        self._error: str | None = None
        self.answered = False
        """Whether a model has replied, so that something was billed."""
        self.thread: str | None = None
        self.text = ""
        self.usage: Usage | None = None
        """The whole thread's so far."""

    def feed(self, line: Mapping[str, object]) -> list[Event]:
        kind = line.get("type")
        self._began |= bool(line)
        if kind == "thread.started":
            self.thread = wire.string(line.get("thread_id"))
        elif kind == "turn.completed":
            self._completed, self.usage = True, _usage(wire.fields(line.get("usage")))
        elif kind == "turn.failed":
            self._error = wire.string(wire.fields(line.get("error")).get("message")) or "The turn failed."
        elif kind in ("item.started", "item.completed"):
            return list(self._item(wire.fields(line.get("item")), done=kind == "item.completed"))
        return []

    def _item(self, item: Mapping[str, object], *, done: bool) -> Iterator[Event]:
        kind, id = wire.string(item.get("type")), wire.string(item.get("id"))
        self.answered |= kind != "error"
        if kind == "agent_message" and done:
            self.text = wire.string(item.get("text"))
            yield Said("assistant", self.text)
        if kind not in _INPUTS or (kind == "web_search" and not done):
            return
        is_mcp = kind == "mcp_tool_call"
        name = f"mcp__{item.get('server')}__{item.get('tool')}" if is_mcp else kind
        if id not in self._called:
            self._called.add(id)
            given = item.get("arguments") if is_mcp else {key: item.get(key) for key in _INPUTS[kind]}
            yield ToolCall(name, given, id)
        if done:
            output = item.get("aggregated_output") or item.get("error") or item.get("result") or ""
            text = output if isinstance(output, str) else orjson.dumps(output).decode()
            failed = item.get("status") in ("failed", "declined") or bool(item.get("exit_code"))
            yield ToolResult(name, text, failed, id)

    def failure(self, code: int, log: str) -> CallFailed | None:
        """`error` events are not the end: it reports each retry, and mere warnings, in that form."""
        if self._error is not None:
            status = _STATUS.search(self._error)
            return self._program.failure(int(status[1]) if status else None, self._error)
        return None if self._completed else self._program.crash(code, log, began=self._began)

    def reply(self, code: int, log: str) -> Reply:
        if failure := self.failure(code, log):
            raise InDoubt(str(failure), retry=False) if self.answered else failure
        return Reply(self.text, self.usage, model=self._program.model)


def _usage(fields: Mapping[str, object]) -> Usage | None:
    """Its input takes in the cached tokens, and its output the reasoning."""
    names = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
    sent, read, written, output = (count(fields, name) or 0 for name in names)
    return Usage(max(sent - read - written, 0), read, written, output) if sent or output else None
