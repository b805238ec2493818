"""A transcript as plain text: whole for a judge, trimmed for a proposer."""

from __future__ import annotations

from collections.abc import Iterable

from lux.core.templates import as_text
from lux.core.transcript import Event, Interrupt, Said, ToolCall, Transcript

_EVENT_CHARS = 240
_TRIMMED_CHARS = 2400
_FILES_NAMED = 12


def retold(events: Iterable[Event]) -> str:
    return "\n".join(map(_line, events))


def _line(event: Event) -> str:
    if isinstance(event, Said):
        return f"[{event.role}] {event.text}"
    if isinstance(event, ToolCall):
        return f"[tool call] {event.name} {'' if event.input is None else as_text(event.input)}".rstrip()
    if isinstance(event, Interrupt):
        verdict = {True: "Approved. ", False: "Denied. ", None: ""}[event.approved]
        answer = f"{verdict}{event.answer or ''}".rstrip() or "(no answer)"
        asks = "asks for approval" if event.kind == "approve" else "asks"
        return f"[agent {asks}] {event.request}\n[user] {answer}"
    return f"[tool {'error' if event.is_error else 'result'}] {event.name}: {event.text}"


def trimmed(transcript: Transcript) -> str:
    """What came between the first prompt and the last reply, which are shown apart. Keeps both ends."""
    events = list(transcript.events)
    for end, role in ((0, "user"), (-1, "assistant")):
        if events and isinstance(event := events[end], Said) and event.role == role:
            del events[end]
    lines = _both_ends([_cut(_line(event)) for event in events])
    if files := transcript.files:
        more = f", and {len(files) - _FILES_NAMED} more" if len(files) > _FILES_NAMED else ""
        lines.append(
            _cut("[files] " + ", ".join(f"{f.change} {f.path}" for f in files[:_FILES_NAMED])) + more
        )
    return "\n".join(lines)


def _cut(line: str) -> str:
    half = _EVENT_CHARS // 2
    return line if len(line) <= _EVENT_CHARS else f"{line[:half]} … {line[-half:]}"


def _both_ends(lines: list[str]) -> list[str]:
    room = _TRIMMED_CHARS
    head, tail = 0, len(lines)
    while head < tail:
        from_head = head <= len(lines) - tail
        if (room := room - len(lines[head if from_head else tail - 1])) < 0:
            return [*lines[:head], f"[… {tail - head} steps left out …]", *lines[tail:]]
        head, tail = (head + 1, tail) if from_head else (head, tail - 1)
    return lines
