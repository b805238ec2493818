"""One case, as every other layer sees it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from lux.core.files import Files
from lux.spec.cases import AssertionSpec
from lux.spec.conversation import PersonaSpec

# `all` holds every case of a campaign that has no splits.
Split = Literal["train", "validation", "test", "all"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    prompt: str
    """With its placeholders filled."""
    fields: Mapping[str, object]
    """What a driver may see: neither reserved nor hidden. The values are JSON data."""
    expected: str | None
    hidden: Mapping[str, object]
    assertions: tuple[AssertionSpec, ...]
    split: Split
    tags: tuple[str, ...]
    input_key: str
    """Names the input by its content, whatever the case's id, row or answer."""
    cluster: str
    """Cases that are not independent share this: those of one `cluster`, and those with one input."""
    fixtures: Files = field(default_factory=dict)
    """What an agent finds in its workspace."""
    turns: tuple[str, ...] = ()
    """Empty, or every user message of a conversation, the first of which is `prompt`."""
    persona: PersonaSpec | None = None

    @property
    def prompts(self) -> tuple[str, ...]:
        return self.turns or (self.prompt,)

    @property
    def grader_values(self) -> Mapping[str, object]:
        """What an assertion's placeholders may name."""
        values = {**self.fields, **self.hidden}
        if self.expected is not None:
            values["expected"] = self.expected
        return values
