"""OpenAI's Chat Completions, and the servers that copy it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from lux.core.money import Usage
from lux.core.replies import Finish, Message, Reply
from lux.models import wire
from lux.models.failures import ServerError
from lux.models.http import HttpProvider, chat_messages
from lux.models.provider import CallFailed, Mended, Setting
from lux.spec.model import ModelSpec

_OLD_CAP, _NEW_CAP = "max_tokens", "max_completion_tokens"
_REJECTS_OLD_CAP = re.compile(r"(?:^|[/:])(?:gpt-(?:[5-9]|[12]\d)|o\d)(?![a-z\d])", re.IGNORECASE)
_NO_SUCH_FIELD = re.compile(
    r"unsupported|not supported|unrecognized|unknown|not permitted|not allowed|instead", re.IGNORECASE
)
_FINISHES: dict[str, Finish] = {"length": "length", "model_length": "length", "content_filter": "refusal"}
# The server broke off, so the text is not the model's answer.
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")


class OpenAIProvider(HttpProvider):
    service = "openai"

    def __init__(self, spec: ModelSpec, setting: Setting) -> None:
        super().__init__(spec, setting)
        self._first_cap = self._cap = spec.max_tokens_field or self._usual_cap()

    def identity(self) -> Mapping[str, object]:
        # A server may heed one field and ignore the other.
        return {**super().identity(), "max_tokens_field": self._first_cap}

    def _usual_cap(self) -> str:
        return _NEW_CAP if self._is_own_host or _REJECTS_OLD_CAP.search(self._spec.name) else _OLD_CAP

    def _path(self, base: str) -> str:
        return base.removesuffix("/chat/completions") + "/chat/completions"

    def _request(self, messages: Sequence[Message]) -> wire.Fields:
        return {
            **self._spec.params,
            "model": self._spec.name,
            "messages": chat_messages(messages),
            self._cap: self._spec.max_output_tokens,
        }

    def _reply(self, data: wire.Fields) -> Reply | None:
        choice = wire.fields(wire.first(data.get("choices")))
        message = wire.fields(choice.get("message"))
        reason = wire.string(choice.get("finish_reason"))
        content = message.get("content")
        text = wire.content_text(content)
        if (
            text is None
            or choice.get("error")
            or reason in _BROKEN_OFF
            or not (message or reason in _FINISHES)
        ):
            return None
        refusal = wire.string(message.get("refusal"))
        if isinstance(content, list):
            refusal = refusal or wire.content_text(content, "refusal") or ""
        finish = "refusal" if refusal else _FINISHES.get(reason, "stop")
        return Reply(text or refusal, _usage(wire.fields(data.get("usage"))), finish=finish)

    def _failure(self, error: ServerError, request: wire.Fields) -> CallFailed:
        sent, other = _caps(request)
        may_switch = sent == self._first_cap and not self._spec.max_tokens_field
        rejected = error.status in (400, 422) and error.mentions(sent) and _NO_SUCH_FIELD.search(error.text)
        if may_switch and rejected:
            self._cap = other
            return Mended(f"The server wants `{other}`, not `{sent}`.")
        return super()._failure(error, request)

    def _overrun_advice(self, request: wire.Fields) -> str:
        _, not_sent = _caps(request)
        return f"The server may heed only the field that was not sent: set `max_tokens_field: {not_sent}`."


def _caps(request: wire.Fields) -> tuple[str, str]:
    """The field that carried the output limit, and the one that did not."""
    return (_OLD_CAP, _NEW_CAP) if _OLD_CAP in request else (_NEW_CAP, _OLD_CAP)


def _usage(usage: wire.Fields) -> Usage | None:
    details = wire.fields(usage.get("prompt_tokens_details"))
    try:
        prompt = wire.count(usage.get("prompt_tokens"))
        read = wire.count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0)
        written = wire.count(details.get("cache_write_tokens") or 0)
        # Some servers bill for reasoning, but count it only in the total.
        beyond_prompt = wire.count(usage.get("total_tokens") or 0) - prompt
        output = max(wire.count(usage.get("completion_tokens")), beyond_prompt)
        return wire.used(Usage(prompt - read - written, read, written, output))
    except ValueError:
        return None
