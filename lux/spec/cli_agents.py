"""Profiles that run Claude Code or Codex, and their settings as a proposer, judge or persona."""

from __future__ import annotations

from decimal import Decimal
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from lux.core.errors import InputError
from lux.spec.agent import AgentProfile, Command
from lux.spec.base import Data, Dollars, PositiveCount, Spec, Text, Texts, listed, path_as_text
from lux.spec.choice import named_by
from lux.spec.model import ModelSpec, PriceSpec

OWN_CHOICE = "default"
"""As a model's name, leaves the choice to the program."""

Program = Annotated[Command, BeforeValidator(lambda value: listed(path_as_text(value)))]
Limit = Annotated[Dollars, Field(gt=0)]


class CliParams(Spec):
    """The `params` of a `claude-code` or `codex` model."""

    command: Program | None = None
    """Default: `claude` or `codex`, on the PATH."""
    max_cost_usd: Limit = Decimal("0.5")
    """Reserved against the budget before each call."""


class CliProfile(AgentProfile):
    """The keys that `claude-code` and `codex` share."""

    model: Text = OWN_CHOICE
    """The model's name, as the program takes it. Default: the program's own choice."""
    command: Program | None = None
    """The program. Default: `claude` or `codex`, on the PATH."""
    base_url: str | None = None
    """A gateway, in place of the vendor's own API."""
    api_key_env: str | None = None
    """The variable that holds the key. Default: the program's usual key, else its login."""
    price: PriceSpec | None = None
    """Default: the cost that Claude Code reports, or the price table for Codex."""
    max_cost_usd: Limit = Decimal(1)
    """The most that one unit costs, which is reserved against the budget before it starts."""

    @model_validator(mode="after")
    def _names_a_model(self) -> Self:
        try:
            self.as_model()
        except InputError as error:
            raise ValueError(" ".join(problem.message for problem in error.problems)) from None
        return self

    def as_model(self) -> ModelSpec:
        """The same program and login, as a plain model."""
        params: dict[str, Data] = {"max_cost_usd": str(self.max_cost_usd)}
        if self.command:
            params["command"] = list(self.command)
        return ModelSpec(
            provider=self.driver,
            name=self.model,
            base_url=self.base_url,
            api_key_env=self.api_key_env,
            price=self.price,
            timeout=self.timeout,
            params=params,
        )


class ClaudeCodeProfile(CliProfile):
    """Runs Claude Code with the candidate installed as a skill."""

    model_config = named_by("driver")

    driver: Literal["claude-code"] = "claude-code"
    permission_mode: Literal["acceptEdits", "dontAsk", "plan", "bypassPermissions"] = "acceptEdits"
    """Claude Code's permission mode."""
    allowed_tools: Texts = ()
    """Tools that need no approval, such as `Bash` or `Bash(python *)`. `Skill` never does."""
    disallowed_tools: Texts = ()
    """Tools that it may not use."""
    max_turns: PositiveCount | None = None
    """Stop each turn after this many model calls, and grade what it has done by then."""

    builder: ClassVar[str] = "lux.drivers.claude_code:build"


class CodexProfile(CliProfile):
    """Runs Codex with the candidate installed as a skill."""

    model_config = named_by("driver")

    driver: Literal["codex"] = "codex"
    sandbox_mode: Literal["read-only", "workspace-write", "danger-full-access"] | None = None
    """Codex's own sandbox. Default: `workspace-write`, or none inside a `sandbox` of lux's."""
    config: dict[str, Data] = Field(default_factory=dict)
    """Keys of Codex's `config.toml`, such as `model_reasoning_effort`."""

    builder: ClassVar[str] = "lux.drivers.codex:build"

    @model_validator(mode="after")
    def _asks_nothing(self) -> Self:
        if self.answerer != AgentProfile.model_fields["answerer"].get_default(call_default_factory=True):
            raise ValueError("`codex exec` never stops to ask. Remove `answerer`, and give the case `turns`.")
        return self
