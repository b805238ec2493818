"""What the grader needs from a run: hooks, metered judges, and stored grades."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

from lux.core.hashing import digest
from lux.core.hooks import Hook
from lux.core.replies import Message, Reply
from lux.grading.grade import Mark
from lux.grading.judging.hearing import MOST_CALLS
from lux.ledger.ledger import Purpose
from lux.models.metered import Cashier
from lux.models.model import Model
from lux.spec.model import ModelSpec
from lux.store.store import Store


@dataclass(frozen=True, slots=True)
class Grading:
    """The unit that the present task is grading."""

    store: Store
    cashier: Cashier
    purpose: Purpose
    earlier_errors: int
    hashes: dict[str, str] = field(default_factory=dict)
    """The hash of each grade that it has read or written, by key."""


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
    ) -> None:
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

    def recall(self, key: str, /) -> Mark | None:
        unit = GRADING.get()
        if (stored := unit.store.grade(key)) is None:
            return None
        unit.hashes[key] = stored[0]
        return Mark.from_json(stored[1])

    def remember(self, key: str, mark: Mark, /) -> None:
        unit = GRADING.get()
        unit.hashes[key] = unit.store.add_grade(key, mark.to_json())
