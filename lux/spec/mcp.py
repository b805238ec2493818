"""The profile that runs a candidate MCP server."""

from __future__ import annotations

from typing import ClassVar, Literal, Self

from pydantic import field_validator, model_validator

from lux.spec.agent import AgentProfile, FixedCommand
from lux.spec.base import PositiveCount
from lux.spec.choice import named_by
from lux.spec.conversation import ScriptAnswerer
from lux.spec.model import ModelSpec

_PROVIDERS_WITH_TOOLS = ("openai", "anthropic", "ollama", "openrouter")


class McpProfile(AgentProfile):
    """Starts an MCP server for each unit, and calls its tools or lets a model call them."""

    model_config = named_by("driver")

    driver: Literal["mcp"] = "mcp"
    command: FixedCommand
    """Starts the server on stdio. A word that names a file in the subject means that file."""
    model: ModelSpec | None = None
    """The model that uses the tools. Without one, each case names a `tool` and its `arguments`."""
    max_steps: PositiveCount = 8
    """The most model calls in one turn."""
    max_request_bytes: PositiveCount = 200_000
    """A conversation that outgrows this fails."""
    on_error: Literal["pause", "fail"] = "pause"
    """Whether a server that crashes is an accident, or the candidate's failure."""

    builder: ClassVar[str] = "lux.drivers.mcp:McpDriver"
    needs_prompt: ClassVar[bool] = False

    @field_validator("model")
    @classmethod
    def _takes_tools(cls, model: ModelSpec | None) -> ModelSpec | None:
        if model and model.provider not in _PROVIDERS_WITH_TOOLS:
            choices = ", ".join(_PROVIDERS_WITH_TOOLS)
            raise ValueError(f"Provider `{model.provider}` cannot be offered tools. Choose from: {choices}.")
        if model and "tools" in model.params:
            raise ValueError("`tools` cannot be passed through: they are the server's. Remove it.")
        return model

    @model_validator(mode="after")
    def _has_no_idle_keys(self) -> Self:
        if self.max_cost_usd is not None:
            raise ValueError(
                "`max_cost_usd` is not for `mcp`, whose model calls are each reserved. Remove it."
            )
        if self.answerer != ScriptAnswerer():
            raise ValueError("`answerer` is not for `mcp`, as the server is asked no questions. Remove it.")
        return self
