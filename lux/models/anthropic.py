"""Anthropic's Messages."""

from __future__ import annotations

from collections.abc import Sequence

from lux.core.errors import InputError
from lux.core.money import Usage
from lux.core.replies import Finish, Message, Reply
from lux.models import wire
from lux.models.http import HttpProvider, chat_messages
from lux.models.provider import Setting
from lux.spec.model import ModelSpec

_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "refusal": "refusal",
}


class AnthropicProvider(HttpProvider):
    service = "anthropic"

    def __init__(self, spec: ModelSpec, setting: Setting) -> None:
        if "system" in spec.params:
            raise InputError("`system` cannot be passed through. lux writes the messages.")
        super().__init__(spec, setting)

    def _path(self, base: str) -> str:
        return base.removesuffix("/v1/messages").removesuffix("/v1") + "/v1/messages"

    def _headers(self) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": self._key} if self._key else {})

    def _request(self, messages: Sequence[Message]) -> wire.Fields:
        system = "\n\n".join(message.content for message in messages if message.role == "system")
        return {
            **self._spec.params,
            "model": self._spec.name,
            "max_tokens": self._spec.max_output_tokens,
            **({"system": system} if system.strip() else {}),
            "messages": chat_messages([message for message in messages if message.role != "system"]),
        }

    def _reply(self, data: wire.Fields) -> Reply | None:
        text = wire.content_text(data.get("content"))
        if text is None or "content" not in data:
            return None
        finish = _FINISHES.get(wire.string(data.get("stop_reason")), "stop")
        return Reply(text, _usage(wire.fields(data.get("usage"))), finish=finish)


def _usage(usage: wire.Fields) -> Usage | None:
    try:
        counted = Usage(
            input=wire.count(usage.get("input_tokens")),
            cache_read=wire.count(usage.get("cache_read_input_tokens") or 0),
            cache_write=wire.count(usage.get("cache_creation_input_tokens") or 0),
            output=wire.count(usage.get("output_tokens")),
        )
    except ValueError:
        return None
    return wire.used(counted)
