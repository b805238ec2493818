"""Ollama's own chat API, which takes settings, such as `num_ctx`, that its copy of OpenAI's does not."""

from __future__ import annotations

from collections.abc import Sequence

from lux.core.errors import InputError
from lux.core.money import Usage
from lux.core.replies import Message, Reply
from lux.models import wire
from lux.models.http import HttpProvider, chat_messages
from lux.models.provider import Setting
from lux.spec.model import ModelSpec

# Ollama silently ignores any other setting that stands outside `options`.
_TOP_LEVEL = ("format", "keep_alive", "logprobs", "shift", "think", "tools", "top_logprobs", "truncate")


class OllamaProvider(HttpProvider):
    service = "ollama"

    def __init__(self, spec: ModelSpec, setting: Setting) -> None:
        super().__init__(spec, setting)
        params = dict(spec.params)
        nested = params.pop("options", {})
        if not isinstance(nested, dict):
            raise InputError("`options` in `params` is a mapping, such as `{num_ctx: 8192}`.")
        options = {name: value for name, value in params.items() if name not in _TOP_LEVEL} | nested
        if "num_predict" in options:
            raise InputError(
                "`num_predict` cannot be passed through. Set `max_output_tokens` beside `params`."
            )
        self._settings = {
            # Otherwise a long prompt loses its start, and the reply is scored as if it had been read.
            "truncate": False,
            **{name: value for name, value in params.items() if name in _TOP_LEVEL},
            "model": spec.name,
            "stream": False,
            "options": options | {"num_predict": spec.max_output_tokens},
        }

    def _path(self, base: str) -> str:
        return base.removesuffix("/api/chat").removesuffix("/api").removesuffix("/v1") + "/api/chat"

    def _request(self, messages: Sequence[Message]) -> wire.Fields:
        return {**self._settings, "messages": chat_messages(messages)}

    def _reply(self, data: wire.Fields) -> Reply | None:
        message = wire.fields(data.get("message"))
        text = wire.content_text(message.get("content"))
        if text is None or not message or data.get("done") is False:
            return None
        return Reply(text, _usage(data), finish="length" if data.get("done_reason") == "length" else "stop")


def _usage(data: wire.Fields) -> Usage | None:
    try:
        # Ollama leaves out a count of 0.
        sent, written = (wire.count(data.get(name) or 0) for name in ("prompt_eval_count", "eval_count"))
    except ValueError:
        return None
    return wire.used(Usage(input=sent, output=written))
