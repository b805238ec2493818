"""Which model to call, and how."""

from __future__ import annotations

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from lux.spec.base import Count, Data, Dollars, Duration, HookName, PositiveCount, Spec, Text, Texts

# Setting these would let a call escape its reservation, or change what lux has to read back.
_RESERVED_PARAMS = {
    "max_tokens": "Set `max_output_tokens` beside `params`, so that the budget knows the limit.",
    "max_completion_tokens": "Set `max_output_tokens` beside `params`, so that the budget knows the limit.",
    "max_output_tokens": "Set it beside `params`, so that the budget knows the limit.",
    "n": "Use `repetitions` for more than one reply.",
    "model": "Set `name` beside `params`.",
    "messages": "lux writes the messages.",
    "stream": "lux reads whole replies.",
}


class PriceSpec(Spec):
    """Dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    """Default: the input price."""
    cache_write: Dollars | None = None
    """Default: the input price."""


class ModelSpec(Spec):
    """A model, in full or as `provider/name`."""

    provider: Text
    """`openai` (and compatible servers), `anthropic`, `ollama`, `openrouter`, `local` or `python`."""
    name: str = ""
    function: HookName | None = None
    """For provider `python`: `module:function`, called with the messages."""
    depends_on: Texts = ()
    """For provider `python`: globs of further files that its behaviour depends on."""
    base_url: str | None = None
    api_key_env: str | None = None
    """The name of the environment variable that holds the key."""
    price: PriceSpec | None = None
    """Default: the price table."""
    max_output_tokens: PositiveCount = 4096
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """The request field that carries `max_output_tokens` to an OpenAI-compatible server."""
    max_retries: Count = 6
    timeout: Duration = 120.0
    params: dict[str, Data] = Field(default_factory=dict)
    """Passed through to the provider."""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        provider, slash, name = value.partition("/")
        if not provider or not name:
            example = "gpt-5-mini" if slash or not value else value
            raise ValueError(f"Write `provider/name`, such as `openai/{example}`, not `{value}`.")
        return {"provider": provider, "function" if provider == "python" else "name": name}

    @classmethod
    def shorthand_schema(cls) -> dict[str, object]:
        return {"type": "string", "pattern": "^[^/]+/."}

    @field_validator("base_url")
    @classmethod
    def _is_url(cls, url: str) -> str:
        try:
            parts = urlsplit(url)
            whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            whole = False
        if not whole:
            raise ValueError("Write a whole URL, such as `http://127.0.0.1:8000/v1`.")
        if parts.username or parts.password:
            raise ValueError("A URL is stored, so it cannot hold a password. Use `api_key_env`.")
        return url.rstrip("/")

    @field_validator("api_key_env")
    @classmethod
    def _is_variable(cls, name: str) -> str:
        if not name.isidentifier():
            raise ValueError("Write the name of an environment variable here, not the key itself.")
        return name

    @field_validator("params")
    @classmethod
    def _leaves_request_to_lux(cls, params: dict[str, Data]) -> dict[str, Data]:
        for name, advice in _RESERVED_PARAMS.items():
            if name in params:
                raise ValueError(f"`{name}` cannot be passed through. {advice}")
        return params

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if self.provider == "python":
            if not self.function:
                raise ValueError("Provider `python` needs `function: module:function`.")
        elif not self.name:
            raise ValueError("The key `name` is missing. Add the model's name.")
        elif self.function or self.depends_on:
            raise ValueError("`function` and `depends_on` are for provider `python`. Remove them.")
        return self

    @property
    def label(self) -> str:
        return f"{self.provider}/{self.name or self.function}"
