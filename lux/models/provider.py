"""What a provider does, and the ways in which one call can fail.

A provider makes exactly one attempt a call. `lux.models.metered` alone calls it, and does the
reserving, journaling and retrying.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from lux.core.money import Usage
from lux.core.registry import Registry
from lux.core.replies import Message, Reply
from lux.spec.model import ModelSpec


class CallFailed(Exception):
    """The message is shown to the user and stored, so it never holds a key."""


class Refused(CallFailed):
    """Turned away, or never sent: nothing is billed."""

    def __init__(
        self, message: str, *, retry: bool, retry_after: float | None = None, throttled: bool = False
    ) -> None:
        super().__init__(message)
        self.retry = retry
        self.retry_after = retry_after
        self.throttled = throttled


class Mended(Refused):
    """Turned away for a fault in the request that the provider has now put right. It costs no retry."""

    def __init__(self, message: str) -> None:
        super().__init__(message, retry=True, retry_after=0)


class Blocked(CallFailed):
    """Turned away for a reason that every call shares, such as a bad key. The run pauses at once."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class TooLong(CallFailed):
    """The input does not fit the model. Nothing is billed, and the unit fails."""


class InDoubt(CallFailed):
    """It may have been billed: a timeout, a dropped connection, a reply that cannot be read."""

    def __init__(self, message: str, *, retry: bool = True) -> None:
        super().__init__(message)
        self.retry = retry


@dataclass(frozen=True)
class Setting:
    """Where a provider is made."""

    folder: Path
    """The campaign's folder, which paths are relative to."""
    notify: Callable[[str], None]
    """Tells the user something, once however often it is called with that text."""


class Provider(Protocol):
    """Making one is quick, spends nothing and needs no key; bad settings raise `InputError`."""

    @property
    def endpoint(self) -> str:
        """Models with the same endpoint share one slow-down."""

    @property
    def wanted_concurrency(self) -> int:
        """How many calls it needs in flight to work well, or 0 for no preference."""

    def identity(self) -> Mapping[str, object]:
        """JSON data for all that shapes a reply; never a key, price, timeout or path of this machine."""

    def check(self) -> None:
        """Raise `InputError` if calls cannot work here, as with a missing key. Makes no call."""

    def ceiling(self, messages: Sequence[Message]) -> Usage | None:
        """The most tokens that this call can be billed for, or None if there is no telling."""

    async def complete(self, messages: Sequence[Message]) -> Reply:
        """Make one attempt. Raises only `CallFailed`."""

    async def close(self) -> None: ...


PROVIDERS: Registry[Callable[[ModelSpec, Setting], Provider]] = Registry(
    "provider",
    "lux.providers",
    {
        "anthropic": "lux.models.anthropic:AnthropicProvider",
        "claude-code": "lux.models.claude_code:ClaudeCodeProvider",
        "codex": "lux.models.codex:CodexProvider",
        "local": "lux.models.local.provider:LocalProvider",
        "ollama": "lux.models.ollama:OllamaProvider",
        "openai": "lux.models.openai:OpenAIProvider",
        "openrouter": "lux.models.openrouter:OpenRouterProvider",
        "python": "lux.models.python:PythonProvider",
    },
)


def token_ceiling(messages: Sequence[Message], max_output_tokens: int, extra_bytes: int = 0) -> Usage:
    """No tokeniser makes more than one token of a byte; the rest allows for the chat template."""
    sent = sum(len(message.content.encode()) + 8 for message in messages)
    return Usage(input=sent + extra_bytes + 32, output=max_output_tokens)
