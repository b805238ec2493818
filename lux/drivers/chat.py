"""Sends the subject as the system message, then the worked examples, then the case."""

from __future__ import annotations

from functools import lru_cache

from lux.cases.case import Case
from lux.core.hashing import digest
from lux.core.money import Usage
from lux.core.replies import Message
from lux.core.templates import placeholders, render
from lux.ledger.ledger import Purpose
from lux.models.metered import Cashier, Meter
from lux.models.model import Model
from lux.store.rows import Result
from lux.subjects.candidate import Candidate
from lux.subjects.demos import read_demos

_demos = lru_cache(maxsize=64)(read_demos)


class ChatDriver:
    def __init__(self, model: Model, system_file: str, demos_file: str) -> None:
        self._model = model
        self._system_file = system_file
        self._demos_file = demos_file
        self.identity = digest("chat/1", model.identity, system_file, demos_file)

    @property
    def meter(self) -> Meter:
        return self._model.meter

    def messages(self, candidate: Candidate, case: Case) -> list[Message]:
        system = render(candidate.files.get(self._system_file, ""), case.fields)
        demos = _demos(candidate.files.get(self._demos_file, ""), self._demos_file)
        return [
            *([Message("system", system)] if system.strip() else []),
            *demos,
            Message("user", case.prompt),
        ]

    def key(self, candidate: Candidate, case: Case, repetition: int) -> str:
        names = placeholders(candidate.files.get(self._system_file, ""))
        seen = {name: case.fields[name] for name in names}
        return digest("unit/1", self.identity, candidate.hash, case.prompt, seen, repetition)

    def request_bytes(self, candidate: Candidate, case: Case) -> int:
        return sum(len(message.content.encode()) for message in self.messages(candidate, case))

    def ceiling(self, candidate: Candidate, case: Case) -> Usage | None:
        return self._model.ceiling(self.messages(candidate, case))

    async def run(
        self, cashier: Cashier, purpose: Purpose, candidate: Candidate, case: Case, repetition: int
    ) -> tuple[Result, bool]:
        key = self.key(candidate, case, repetition)
        return await self._model.ask(cashier, key, purpose, lambda: self.messages(candidate, case))
