"""Profiles that run a program in a workspace."""

from __future__ import annotations

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from lux.core.errors import suggest
from lux.core.files import inside
from lux.core.templates import placeholders
from lux.spec.base import Count, Dollars, Duration, PathText, PositiveCount, Spec, Texts
from lux.spec.choice import named_by
from lux.spec.conversation import AnswererSpec, ScriptAnswerer
from lux.spec.driver import ProfileSpec

WRAPPER_NAMES = ("root", "workspace", "campaign")
_HOLDS_A_KEY = re.compile(r"(^|_)(API_?KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_LOOKS_FILLED = re.compile(r"([\w-]+=)?\{\{[^{}]*\}\}")


def _is_command(value: object) -> object:
    if not isinstance(value, list | tuple) or not value or value[0] == "":
        raise ValueError("Write a command as a list of words: `[python, agent.py]`, or `[sh, -c, '…']`.")
    if any("\0" in word for word in value if isinstance(word, str)):
        raise ValueError("A command cannot hold a NUL. Remove it.")
    return [str(word) if type(word) is int else word for word in value]


def _are_commands(value: object) -> object:
    if not isinstance(value, list | tuple) or not all(isinstance(each, list | tuple) for each in value):
        raise ValueError("Write a list of commands, each a list of words: `[[git, init]]`.")
    return value


def _fills_nothing(command: tuple[str, ...]) -> tuple[str, ...]:
    """Braces inside a longer word, such as a script for `sed`, are the program's own business."""
    for word in command:
        if _LOOKS_FILLED.fullmatch(word) and placeholders(word):
            raise ValueError(
                f"`{word}` would be passed as it stands: this command takes no placeholders. "
                "An agent finds its prompt in `$LUX_PROMPT`, and a case's other fields in its `fixtures`."
            )
    return command


def in_workspace(path: str) -> str:
    if (plain := inside(path)) is None:
        raise ValueError(f"`{path}` leads out of the workspace. Write a relative path without `..`.")
    return plain


Command = Annotated[tuple[str, ...], BeforeValidator(_is_command)]
FixedCommand = Annotated[Command, AfterValidator(_fills_nothing)]
Commands = Annotated[tuple[FixedCommand, ...], BeforeValidator(_are_commands)]


class WorkspaceSpec(Spec):
    """The private folder in which each unit runs."""

    setup: Commands = ()
    """Run in it before the agent, once the fixtures are there."""
    teardown: Commands = ()
    """Run in it last, however the agent ended."""
    timeout: Duration = 300.0
    """For each of those commands."""
    subject_at: Annotated[PathText, AfterValidator(in_workspace)] | None = None
    """Put the candidate's files in this folder of the workspace. Default: in a folder beside it."""
    ignore: Texts = (".git/", ".venv/", "__pycache__/", "node_modules/")
    """Files that are neither stored nor graded, as in `.gitignore`."""
    max_file_bytes: PositiveCount = Field(default=5_000_000, le=500_000_000)
    """Of a larger file, the end is stored."""
    max_unit_bytes: PositiveCount = 20_000_000
    """For all of a unit's changed files and attachments."""
    keep: Literal["failed", "all", "none"] = "none"
    """Which workspaces to move into the run's folder afterwards."""

    @field_validator("ignore")
    @classmethod
    def _are_patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        from pathspec import GitIgnoreSpec

        for pattern in patterns:
            try:
                GitIgnoreSpec.from_lines([pattern])
            except (ValueError, re.error):
                raise ValueError(f"`{pattern}` is not a pattern. Write it as in `.gitignore`.") from None
        return patterns


class SandboxSpec(Spec):
    """`bubblewrap`, or a wrapper command of your own."""

    type: Literal["bubblewrap", "wrapper"] = "bubblewrap"
    command: Command | None = None
    """Wrapper: put before each command. It may name `{{ root }}`, `{{ workspace }}` and `{{ campaign }}`."""
    network: bool = True
    """Bubblewrap: let the agent use the network, as it must to reach a model."""
    read: Texts = ()
    """Bubblewrap: further files and folders that the agent may read."""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        if isinstance(value, list | tuple):
            value = {"command": value}
        if isinstance(value, dict) and "command" in value and "type" not in value:
            return {"type": "wrapper", **value}
        return {"type": value} if isinstance(value, str) else value

    @classmethod
    def shorthand_schema(cls) -> dict[str, object]:
        return {"anyOf": [{"const": "bubblewrap"}, {"type": "array", "minItems": 1}]}

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.type == "wrapper") != bool(self.command):
            raise ValueError("Write `bubblewrap`, or a wrapper's `command`: `{command: [docker, run, …]}`.")
        if self.command and (self.read or not self.network):
            raise ValueError("`network` and `read` are for bubblewrap. Give the wrapper its own options.")
        for name in (name for word in self.command or () for name in placeholders(word)):
            if name not in WRAPPER_NAMES:
                raise ValueError(f"Unknown placeholder `{name}`. {suggest(name, WRAPPER_NAMES)}")
        return self


class AgentProfile(ProfileSpec):
    """The keys that all drivers with a workspace share."""

    timeout: Duration = 300.0
    """The time that the agent has for all of a case's turns: seconds, or `90s`, `2m`."""
    max_cost_usd: Dollars | None = None
    """The most that one unit costs, which is reserved against the budget before it starts."""
    workspace: WorkspaceSpec = Field(default_factory=WorkspaceSpec)
    """The private folder in which each unit runs."""
    sandbox: SandboxSpec | None = None
    """Without one, the agent has all of your rights."""
    answerer: AnswererSpec = Field(default_factory=ScriptAnswerer)
    """Who answers the agent's questions and requests for approval."""
    max_interrupts: Count = 20
    """An agent that asks more often than this fails."""
    env: dict[str, str] = Field(default_factory=dict)
    """Variables to add to those that lux was started with."""
    depends_on: Texts = ()
    """Globs of further files that its behaviour depends on."""

    @field_validator("env")
    @classmethod
    def _holds_no_key(cls, env: dict[str, str]) -> dict[str, str]:
        for name, value in env.items():
            if not name.isidentifier() or "\0" in value:
                raise ValueError(f"`{name}` cannot be set. Use letters, digits and `_`, and no NUL.")
            if value and _HOLDS_A_KEY.search(name):
                raise ValueError(f"A campaign is stored, so it cannot hold `{name}`. Export it instead.")
        return env


class SubprocessProfile(AgentProfile):
    """Runs a program of yours, once for each turn."""

    model_config = named_by("driver")

    driver: Literal["subprocess"] = "subprocess"
    command: FixedCommand
    """A word that names a file in the subject, or else beside the campaign, means that file."""
    protocol: Literal["text", "events"] = "text"
    """`text`: the prompt on stdin, the reply on stdout. `events`: JSON lines both ways."""
    on_error: Literal["pause", "fail"] = "pause"
    """Whether a non-zero exit is an accident, or the candidate's failure."""

    builder: ClassVar[str] = "lux.drivers.subprocess:build"
