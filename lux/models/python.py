"""A model that is a function of the user's: `fn(messages) -> str | lux.Reply`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lux.core.errors import InputError
from lux.core.hooks import Hook, HookFailed
from lux.core.money import Usage
from lux.core.replies import Message, Reply
from lux.core.text import storable
from lux.models.provider import InDoubt, Setting, token_ceiling
from lux.spec.model import ModelSpec


class PythonProvider:
    wanted_concurrency = 0

    def __init__(self, spec: ModelSpec, setting: Setting) -> None:
        if unused := [key for key in ("params", "base_url", "api_key_env") if getattr(spec, key)]:
            advice = "Remove it, and set it in the function."
            raise InputError(*(f"Provider `python` does not take `{key}`. {advice}" for key in unused))
        self._spec = spec
        self.hook = Hook(spec.function or "", setting.folder, spec.depends_on)

    @property
    def endpoint(self) -> str:
        return f"python:{self.hook.name}"

    def identity(self) -> Mapping[str, object]:
        return {"provider": "python", "name": self._spec.name, "code": self.hook.identity}

    def check(self) -> None:
        """Making the provider imported the function, which is all there is to check."""

    def ceiling(self, messages: Sequence[Message]) -> Usage | None:
        # With a price, the user vouches that the function keeps to `max_output_tokens`.
        return token_ceiling(messages, self._spec.max_output_tokens) if self._spec.price else None

    async def complete(self, messages: Sequence[Message]) -> Reply:
        sent = [{"role": message.role, "content": message.content} for message in messages]
        try:
            return as_reply(await self.hook.call(sent, timeout=self._spec.timeout))
        except (HookFailed, TypeError) as error:
            # The function may have paid for a call of its own before it failed.
            raise InDoubt(f"`{self.hook.name}` failed: {error}", retry=False) from error

    async def close(self) -> None:
        """It holds nothing open."""


def as_reply(value: object) -> Reply:
    """What a hook returned, as a reply that can be stored."""
    if isinstance(value, str):
        return Reply(_plain(value))
    if isinstance(value, Reply):
        model = None if value.model is None else _plain(str(value.model))
        return replace(value, text=_plain(value.text), model=model)
    what = "None" if value is None else f"a value of type {type(value).__name__}"
    advice = "Is a `return` missing?" if value is None else "For other data, return `json.dumps(value)`."
    raise TypeError(f"The function returned {what}, not a str or a lux.Reply. {advice}")


def _plain(text: str) -> str:
    # A subclass, such as an enum member or a numpy string, is stored as the text that it holds.
    return storable(str.__str__(text))
