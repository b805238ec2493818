"""What the grader needs from a run: hooks, metered judges, and stored grades."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from lux.cases.case import Case
from lux.core.files import Files
from lux.core.hashing import digest
from lux.core.hooks import Hook
from lux.core.replies import Message, Reply
from lux.core.transcript import Transcript
from lux.engine.running.workspaces import Workspaces
from lux.grading.grade import Mark
from lux.grading.grader import Grader
from lux.grading.judging.hearing import MOST_CALLS
from lux.grading.workspace import Workspace
from lux.ledger.ledger import Purpose
from lux.models.metered import Cashier
from lux.models.model import Model
from lux.spec.model import ModelSpec
from lux.store.store import Store
from lux.subjects.candidate import Candidate


@dataclass(frozen=True, slots=True)
class Grading:
    """The unit that the present task is grading."""

    store: Store
    cashier: Cashier
    purpose: Purpose
    earlier_errors: int
    hashes: dict[str, str] = field(default_factory=dict)
    """The hash of each grade that it has read or written, by key."""
    candidate: Candidate | None = None
    """Default: the stored one that `purpose` names."""


GRADING: ContextVar[Grading] = ContextVar("grading")


def judge_key(model: Model, messages: Sequence[Message], draw: int) -> str:
    return digest("judge/1", model.identity, list(messages), draw)


@dataclass(frozen=True)
class MeteredJudge:
    model: Model

    @property
    def identity(self) -> str:
        return self.model.identity

    async def ask(self, messages: Sequence[Message], draw: int) -> Reply:
        unit = GRADING.get()
        key = judge_key(self.model, messages, draw)
        result, _ = await self.model.ask(
            unit.cashier, key, replace(unit.purpose, role="judge"), lambda: messages
        )
        return result.reply


class GradingTools:
    def __init__(
        self,
        hook: Callable[[str, tuple[str, ...]], Hook],
        judge_model: Callable[[ModelSpec | None], Model],
        skip_judge: bool,
        workspaces: Workspaces,
    ) -> None:
        self._workspaces = workspaces
        self._hook = hook
        self._judge_model = judge_model
        self.skip_judge = skip_judge

    @property
    def draw_salt(self) -> int:
        return GRADING.get().earlier_errors * MOST_CALLS

    def hook(self, name: str, depends_on: tuple[str, ...], /) -> Hook:
        return self._hook(name, depends_on)

    def judge(self, model: ModelSpec | None, /) -> MeteredJudge:
        return MeteredJudge(self._judge_model(model))

    def workspace(self, case: Case, transcript: Transcript, /) -> Workspace | None:
        unit = GRADING.get()

        def candidate() -> Candidate:
            return unit.candidate or next(
                c for c in unit.store.candidates() if c.id == unit.purpose.candidate
            )

        return self._workspaces.of(str(unit.purpose.profile), unit.store, candidate, case, transcript)

    def grader_files(self, written: object, command: Sequence[str], /) -> Files:
        return self._workspaces.grader_files(written, command)

    def recall(self, key: str, /) -> Mark | None:
        unit = GRADING.get()
        if (stored := unit.store.grade(key)) is None:
            return None
        unit.hashes[key] = stored[0]
        return Mark.from_json(stored[1])

    def remember(self, key: str, mark: Mark, /) -> None:
        unit = GRADING.get()
        unit.hashes[key] = unit.store.add_grade(key, mark.to_json())


@dataclass(frozen=True)
class GradedCheckpoints:
    grader: Grader

    def identity(self, case: Case) -> object:
        return self.grader.stops(case)

    async def passed(self, case: Case, so_far: Reply) -> bool:
        return await self.grader.may_go_on(case, so_far)
