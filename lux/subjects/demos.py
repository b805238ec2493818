"""The file of worked examples: one `{"role", "content"}` message a line."""

from __future__ import annotations

from collections.abc import Iterable

import orjson

from lux.core.errors import InputError, Location, Problem
from lux.core.replies import Message


def read_demos(text: str, shown_as: str) -> tuple[Message, ...]:
    messages = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            parsed = orjson.loads(line)
        except orjson.JSONDecodeError:
            parsed = None
        match parsed:
            case {"role": "user" | "assistant" as role, "content": str(content), **others} if not others:
                messages.append(Message(role, content))
            case _:
                advice = 'Write each line as {"role": "user" or "assistant", "content": "…"}.'
                raise InputError(Problem(Location(shown_as, number), f"This is not a message. {advice}"))
    return tuple(messages)


def write_demos(messages: Iterable[Message]) -> str:
    return "".join(f"{orjson.dumps(message).decode()}\n" for message in messages)
