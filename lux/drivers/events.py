"""The `events` protocol: a JSON object a line, in each direction. Any other line is a log."""

from __future__ import annotations

import asyncio
import json
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from lux.core.child import Child
from lux.core.money import ZERO, Usage
from lux.core.text import shorten, storable
from lux.core.transcript import Said, ToolCall, ToolResult
from lux.drivers.agent import Spent
from lux.drivers.answerers import payload_of
from lux.drivers.place import Place

Fields = Mapping[str, Any]
_LINES_BETWEEN_YIELDS = 500


class BadEvent(Exception):
    """A known event cannot be read. To pass over it would lose a cost, or leave the agent waiting."""


class EventReader:
    """Reads one turn."""

    def __init__(self, place: Place, child: Child) -> None:
        self.reply = ""
        """The last message."""
        self.done = False
        self.error: str | None = None
        self.spent = Spent()
        self._place = place
        self._child = child
        self._tool_names: dict[str, str] = {}

    async def read(self) -> None:
        count = 0
        async for line in self._child.lines():
            if not await self._take(_parsed(line)):
                self._place.log(line)
            if self.done or self.error is not None:
                return
            if (count := count + 1) % _LINES_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)  # A talkative agent must not hold up other units, or its own timeout.

    async def _take(self, event: Fields) -> bool:
        match event.get("type"):
            case "ready":
                self.spent = Spent(model=_text(event.get("model")) or None)
            case "progress":
                return self._progress(event.get("kind"), _fields(event.get("payload")))
            case "interrupt":
                await self._interrupt(event)
            case "done" | "error" as ending:
                self.spent = _spent(_fields(event.get("summary")), self.spent.model)
                self.done = ending == "done"
                self.error = None if self.done else _text(event.get("reason")) or "(no reason given)"
            case _:
                return False
        return True

    def _progress(self, kind: object, payload: Fields) -> bool:
        name, id = _text(payload.get("name")), _text(payload.get("toolUseId"))
        if kind == "agent-message":
            self.reply = _text(payload.get("text"))
            self._place.record(Said("assistant", self.reply))
        elif kind == "tool-call":
            self._tool_names[id] = name
            self._place.record(ToolCall(name, payload.get("input"), id))
        elif kind == "tool-result":
            text = _text(payload.get("text")) or _content(payload.get("content"))
            name = name or self._tool_names.get(id, "")
            self._place.record(ToolResult(name, text, bool(payload.get("isError")), id))
        else:
            return False
        return True

    async def _interrupt(self, event: Fields) -> None:
        kind, response = event.get("kind"), {"id": event.get("id")}
        if kind == "ask":
            answered = await self._place.ask("ask", _asked(event, "question"))
            response |= {"type": "answer", "text": answered.answer}
        elif kind == "approve":
            answered = await self._place.ask("approve", _asked(event, "request"))
            response |= {"type": "approve" if answered.approved else "deny", "reason": answered.answer}
        elif kind == "custom":
            answered = await self._place.ask("custom", _text(event.get("payload")))
            response |= {"type": "customToolResponse", "payload": payload_of(answered)}
        else:
            raise BadEvent(f"an interrupt's `kind` is `{shorten(_text(kind))}`, not ask, approve or custom.")
        self._child.write(json.dumps(response).encode() + b"\n")


def _parsed(line: str) -> Fields:
    try:
        return _fields(json.loads(line)) if line.lstrip().startswith("{") else {}
    except (ValueError, RecursionError):
        return {}


def _fields(value: object) -> Fields:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    if value is None:
        return ""
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _asked(event: Fields, key: str) -> str:
    return _text(event.get(key, _fields(event.get("payload")).get(key)))


def _content(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(_text(_fields(block).get("text", block)) for block in content)
    return _text(content)


def _spent(summary: Fields, model: str | None) -> Spent:
    usage, cost = summary.get("usage"), summary.get("cost")
    if cost is not None and not (type(cost) in (int, float) and 0 <= cost < 10**12):
        raise BadEvent(f"`summary.cost` is {shorten(_text(cost))}, not a number of dollars.")
    return Spent(
        None if usage is None else _usage(usage), None if cost is None else Decimal(str(cost)), model
    )


def _usage(usage: object) -> Usage:
    counts = [_fields(usage).get(key) for key in ("input", "cacheRead", "cacheCreation", "output")]
    known = [count for count in counts if count is not None]
    whole = all(type(n) in (int, float) and 0 <= n < 2**40 and n == math.floor(n) for n in known)
    if not whole or (usage and not known):
        raise BadEvent(
            f"`summary.usage` is {shorten(_text(usage))}. "
            "Give whole numbers for `input`, `output`, `cacheRead` and `cacheCreation`."
        )
    return Usage(*(int(count or 0) for count in counts))


def added(turns: Sequence[Spent]) -> Spent:
    """A figure that any turn lacks is not known."""
    usages = [turn.usage for turn in turns if turn.usage is not None]
    costs = [Decimal(str(turn.cost_usd)) for turn in turns if turn.cost_usd is not None]
    return Spent(
        sum(usages, Usage()) if turns and len(usages) == len(turns) else None,
        sum(costs, ZERO) if turns and len(costs) == len(turns) else None,
        next((turn.model for turn in reversed(turns) if turn.model), None),
    )
