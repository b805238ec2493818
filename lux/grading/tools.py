"""What grading needs from the engine."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from lux.cases.case import Case
from lux.core.files import Files
from lux.core.hooks import Hook
from lux.core.replies import Message, Reply
from lux.core.transcript import Transcript
from lux.grading.grade import Mark
from lux.grading.workspace import Workspace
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

    def workspace(self, case: Case, transcript: Transcript, /) -> Workspace | None:
        """That of the unit being graded, if its driver has one."""
        return None

    def grader_files(self, written: object, command: Sequence[str], /) -> Files:
        """Those written, and those beside the campaign that the command names. Raises `InputError`."""
        return {}
