"""Sends the subject as the system message, then the worked examples, then the case."""

from __future__ import annotations

from functools import lru_cache

from lux.cases.case import Case
from lux.core.hashing import digest
from lux.core.money import Usage
from lux.core.replies import Message
from lux.core.templates import placeholders, render
from lux.drivers.driver import Driver, DriverSetting
from lux.drivers.turns import NextTurn, conversation_key, converse
from lux.ledger.ledger import Purpose
from lux.models.metered import Cashier, Meter
from lux.spec.profile import ChatProfile
from lux.store.rows import Result
from lux.subjects.candidate import Candidate
from lux.subjects.demos import read_demos

_demos = lru_cache(maxsize=64)(read_demos)


def build(profile: ChatProfile, setting: DriverSetting) -> ChatDriver:
    return ChatDriver(profile, setting)


class ChatDriver(Driver):
    def __init__(self, profile: ChatProfile, setting: DriverSetting) -> None:
        self._model = setting.model(profile.model)
        self._system_file = setting.system_file
        self._demos_file = profile.demos
        self._checkpoints = setting.checkpoints
        self.identity = digest("chat/1", self._model.identity, self._system_file, self._demos_file)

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
        key = digest("unit/1", self.identity, candidate.hash, case.prompt, seen, repetition)
        return conversation_key(key, case)

    def calls(self, case: Case) -> int:
        return len(case.prompts)

    def _all_asked(self, candidate: Candidate, case: Case) -> list[Message]:
        return [*self.messages(candidate, case), *(Message("user", prompt) for prompt in case.turns[1:])]

    def request_bytes(self, candidate: Candidate, case: Case) -> int:
        return sum(len(message.content.encode()) for message in self._all_asked(candidate, case))

    def ceiling(self, candidate: Candidate, case: Case) -> Usage | None:
        ceiling = self._model.ceiling(self._all_asked(candidate, case))
        # The last call of a conversation also sends every earlier reply.
        return ceiling and ceiling + Usage(input=ceiling.output * len(case.turns[1:]))

    async def run(
        self, cashier: Cashier, purpose: Purpose, candidate: Candidate, case: Case, repetition: int
    ) -> tuple[Result, bool]:
        key = self.key(candidate, case, repetition)
        if not case.turns:
            return await self._model.ask(cashier, key, purpose, lambda: self.messages(candidate, case))

        async def take(turn: NextTurn) -> tuple[Result, bool]:
            messages = [*self.messages(candidate, case)[:-1], *turn.history, Message("user", turn.prompt)]
            return await self._model.ask(cashier, turn.key, purpose, lambda: messages, turn.amend)

        return await converse(key, case, self._checkpoints, take)
