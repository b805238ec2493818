"""The turns of a case, and who answers an agent's questions."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from lux.spec.base import Data, OneOrMore, Spec, Text, Texts, listed
from lux.spec.choice import chosen_by
from lux.spec.model import ModelSpec


class TurnSpec(Spec):
    """One user message, and the checkpoint after its reply."""

    prompt: Text
    # Left as written: `lux.grading` knows the types.
    assertions: Annotated[list[Any], BeforeValidator(listed)] = Field(default_factory=list)
    """Checked against this turn's reply and tool calls, and the files as they then stood."""
    expect_tools: Texts = ()
    """Tools that must be called in this turn, in this order."""
    fail_fast: bool = False
    """Send no further turn if this one's checks fail."""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        return {"prompt": value} if isinstance(value, str) else value


class Answer(Spec):
    """One line of a script: in full, or just its text."""

    match: Text | None = None
    """A regular expression, sought in the request in any case. Without one, the line is used once."""
    text: str | None = None
    """The answer to a question, or the reason that goes with `approve`."""
    approve: bool | None = None
    """Makes this the answer to a request for approval."""
    payload: Data = None
    """Makes this the answer to a `custom` interrupt."""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        if isinstance(value, dict) and not {"text", "approve", "payload"} & set(
            map(str.lower, map(str, value))
        ):
            raise ValueError("An answer needs `text`, `approve` or `payload`.")
        return {"text": value} if isinstance(value, str) else value

    @field_validator("match")
    @classmethod
    def _compiles(cls, pattern: str) -> str:
        try:
            re.compile(pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"`{pattern}` is not a regular expression: {error}.") from None
        return pattern


Answers = Annotated[tuple[Answer, ...], OneOrMore]


class PersonaSpec(Spec):
    """The user in one case: in full, or just the description."""

    description: str = ""
    """Who they are and what they know, for an answerer of type `persona`."""
    answers: Answers = ()
    """A script, which is tried before the profile's answerer."""

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        return {"description": value} if isinstance(value, str) else value


class ScriptAnswerer(Spec):
    """Answers from a list."""

    type: Literal["script"] = "script"
    answers: Answers = ()
    approve: bool = False
    """For a request for approval that no line matches."""


class PersonaAnswerer(Spec):
    """A model plays the user."""

    type: Literal["persona"] = "persona"
    model: ModelSpec
    persona: str = ""
    """For the cases that have no `persona` of their own."""


class TerminalAnswerer(Spec):
    """You answer, at the terminal."""

    type: Literal["terminal"] = "terminal"


AnswererSpec = Annotated[
    ScriptAnswerer | PersonaAnswerer | TerminalAnswerer,
    chosen_by("type", {"script": ScriptAnswerer, "persona": PersonaAnswerer, "terminal": TerminalAnswerer}),
]
