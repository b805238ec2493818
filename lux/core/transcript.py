"""What happened in a unit besides its last reply: messages, tool calls, interrupts and files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from lux.core.errors import IntegrityError
from lux.core.money import Usage

FORMAT = 1
InterruptKind = Literal["ask", "approve", "custom"]


@dataclass(frozen=True, slots=True)
class Said:
    role: Literal["user", "assistant"]
    text: str
    type: Literal["message"] = field(default="message", init=False)


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    schema: object
    """The JSON Schema of its input."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    input: object = None
    """JSON data."""
    id: str = ""
    type: Literal["tool-call"] = field(default="tool-call", init=False)


@dataclass(frozen=True, slots=True)
class ToolResult:
    name: str
    text: str
    is_error: bool = False
    id: str = ""
    """That of its call."""
    type: Literal["tool-result"] = field(default="tool-result", init=False)


@dataclass(frozen=True, slots=True)
class Interrupt:
    """The agent stopped to ask a question, or for approval."""

    kind: InterruptKind
    request: str
    answer: str | None = None
    """For `approve`, the reason. None if it went unanswered."""
    approved: bool | None = None
    type: Literal["interrupt"] = field(default="interrupt", init=False)


Event = Said | ToolCall | ToolResult | Interrupt
_EVENTS = {"message": Said, "tool-call": ToolCall, "tool-result": ToolResult, "interrupt": Interrupt}


@dataclass(frozen=True, slots=True)
class StoredFile:
    path: str
    change: Literal["added", "modified", "deleted"]
    blob: str | None = None
    """The hash of what was kept, for `Store.blob`. None for all but a plain file."""
    size: int = 0
    cut: int = 0
    """How many bytes at its start were not kept."""
    executable: bool = False
    link: str | None = None
    """Where a symbolic link points. It was never followed."""
    folder: bool = False
    """An empty folder."""


@dataclass(frozen=True, slots=True)
class TurnEnd:
    """How things stood when the reply to one user message was complete."""

    reply: str
    events: int
    """How many events there were by then."""
    latency_ms: float = 0.0
    files: tuple[StoredFile, ...] = ()
    """The changes so far. Empty for the turn that ended the run, whose changes are the transcript's."""


@dataclass(frozen=True, slots=True)
class EarlierCall:
    """A call that the unit made before the one that returned this transcript. It is journaled by itself."""

    usage: Usage | None
    cost_usd: float | None
    """As reported, if it was."""


@dataclass(frozen=True, slots=True)
class Transcript:
    events: tuple[Event, ...] = ()
    turns: tuple[TurnEnd, ...] = ()
    files: tuple[StoredFile, ...] = ()
    """What the agent changed in its workspace."""
    attachments: tuple[StoredFile, ...] = ()
    """What it left in `LUX_ARTIFACTS_DIR`."""
    prepared: tuple[StoredFile, ...] = ()
    """How the workspace differed from the fixtures when the agent began."""
    files_left_out: int = 0
    """Files beyond the most that a unit lists."""
    log: str = ""
    """The end of what it wrote besides its events and replies."""
    failure: str = ""
    """Why the run ended early, if the reply's `finish` is `timeout` or `failed`."""
    time_limit: float | None = None
    """The seconds that it had, if it ran out of them."""
    cost_limit: float | None = None
    """The dollars that it had, if it ran out of them."""
    skill: str | None = None
    """The name of the skill that the candidate is, if it is one."""
    earlier_calls: tuple[EarlierCall, ...] = ()
    tools: tuple[Tool, ...] = ()
    """What an MCP server offered."""

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(event for event in self.events if isinstance(event, ToolCall))

    @property
    def interrupts(self) -> tuple[Interrupt, ...]:
        return tuple(event for event in self.events if isinstance(event, Interrupt))

    @property
    def blobs(self) -> tuple[str, ...]:
        at_checkpoints = (file for turn in self.turns for file in turn.files)
        files = (*self.files, *self.attachments, *self.prepared, *at_checkpoints)
        return tuple(dict.fromkeys(file.blob for file in files if file.blob))

    def until(self, turn: int) -> Transcript:
        """As it stood at the end of a turn, from 1."""
        if turn >= len(self.turns):
            return self
        end = self.turns[turn - 1]
        return replace(self, events=self.events[: end.events], turns=self.turns[:turn], files=end.files)

    @classmethod
    def from_data(cls, data: Mapping[str, Any], format: int) -> Transcript:
        if format != FORMAT:
            raise IntegrityError(f"A stored transcript has format {format}. Use the lux that wrote it.")
        typed: dict[str, Any] = {key: _files(data[key]) for key in ("files", "attachments", "prepared")}
        typed["events"] = tuple(_EVENTS[event.pop("type")](**event) for event in data["events"])
        typed["turns"] = tuple(TurnEnd(**turn | {"files": _files(turn["files"])}) for turn in data["turns"])
        typed["earlier_calls"] = tuple(
            EarlierCall(call["usage"] and Usage(**call["usage"]), call["cost_usd"])
            for call in data["earlier_calls"]
        )
        typed["tools"] = tuple(Tool(**tool) for tool in data.get("tools", ()))
        return cls(**{**data, **typed})


def _files(stored: list[dict[str, Any]]) -> tuple[StoredFile, ...]:
    return tuple(StoredFile(**file) for file in stored)


def with_results(events: tuple[Event, ...]) -> Iterator[tuple[ToolCall, ToolResult | None]]:
    """Each call with its result: the next one with its id or, where ids are missing, its name."""
    calls: list[ToolCall] = []
    waiting: list[int] = []
    results: dict[int, ToolResult] = {}
    for event in events:
        if isinstance(event, ToolCall):
            waiting.append(len(calls))
            calls.append(event)
        elif isinstance(event, ToolResult):
            index = next((n for n in waiting if _answers(event, calls[n])), None)
            if index is not None:
                waiting.remove(index)
                results[index] = event
    return ((call, results.get(index)) for index, call in enumerate(calls))


def _answers(result: ToolResult, call: ToolCall) -> bool:
    return result.id == call.id if result.id and call.id else result.name in ("", call.name)
