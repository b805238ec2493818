"""What grading needs from the engine."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from lux.core.hooks import Hook
from lux.core.replies import Message, Reply
from lux.grading.grade import Mark
from lux.spec.model import ModelSpec


class Judge(Protocol):
    @property
    def identity(self) -> str:
        """Changes whenever the judge's behaviour may."""

    async def ask(self, messages: Sequence[Message], draw: int) -> Reply:
        """A metered call, stored and reused by its content and `draw`. An outage raises `UnitError`."""


class Tools(Protocol):
    @property
    def skip_judge(self) -> bool: ...

    @property
    def draw_salt(self) -> int:
        """Rises when an errored unit is tried again, so that an unreadable reply is not replayed."""

    def hook(self, name: str, depends_on: tuple[str, ...], /) -> Hook: ...

    def judge(self, model: ModelSpec | None, /) -> Judge:
        """None means the campaign's judge. Raises `InputError` if there is none."""

    def recall(self, key: str, /) -> Mark | None: ...

    def remember(self, key: str, mark: Mark, /) -> None: ...
