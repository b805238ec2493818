"""The keys that say how cases are asked, graded and divided."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from lux.spec.base import Data, PositiveCount, Share, Spec, Text, Texts
from lux.spec.conversation import PersonaSpec


class AssertionSpec(Spec):
    """What every assertion has. Each type in `lux.grading` adds its own keys."""

    type: Text
    id: Text | None = None
    weight: Annotated[float, Field(ge=0)] = 1.0
    """Its share in the case's score."""
    threshold: Share | None = None
    """The least score that passes."""
    informational: bool = False
    """Counts in the score, never in the verdict."""
    turn: PositiveCount | None = None
    """Grade this turn of a conversation, from 1. Default: its end."""
    fail_fast: bool = False
    """With `turn`: send no further turn if this fails."""

    def placeholders(self) -> tuple[str, ...]:
        """The case's fields that this assertion's templates name."""
        return ()


def _as_list(value: object) -> object:
    return [value] if isinstance(value, dict | Spec) else value


class Defaults(Spec):
    """For each case that does not set its own."""

    prompt: str | None = None
    """The user message. `{{ name }}` is filled from the case's field of that name."""
    # Left as written: `lux.grading` knows the types, and reports faults by line.
    assertions: Annotated[list[Any], BeforeValidator(_as_list)] = Field(default_factory=list)
    """How a reply is graded."""
    fixtures: Data = None
    """Files for an agent's workspace: a path, a list of paths, or `{path in the workspace: source}`."""
    persona: PersonaSpec | None = None
    """The user who answers an agent's questions."""


class Selector(Spec):
    """The cases that have any of these tags, or an id that matches any of these globs."""

    tags: Texts = ()
    ids: Texts = ()

    @model_validator(mode="after")
    def _selects(self) -> Self:
        if not self.tags and not self.ids:
            raise ValueError("Give `tags` or `ids`.")
        return self


def _kind_of_part(value: object) -> Literal["<selector>", "<share>"]:
    return "<selector>" if isinstance(value, dict | Selector) else "<share>"


SplitPart = Annotated[
    Annotated[Selector, Tag("<selector>")] | Annotated[Share, Tag("<share>")], Discriminator(_kind_of_part)
]


class Splits(Spec):
    """Each split is a share of the cases, or those with certain tags or ids."""

    train: SplitPart | None = None
    validation: SplitPart | None = None
    test: SplitPart | None = None
