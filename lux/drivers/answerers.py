"""Who answers an agent's questions: a script, a model that plays the user, or the person at the terminal."""

from __future__ import annotations

import asyncio
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import replace

import orjson

from lux.cases.case import Case
from lux.core.errors import UnitError
from lux.core.hashing import digest
from lux.core.replies import Message
from lux.core.retelling import retold
from lux.core.templates import as_text
from lux.core.text import shorten
from lux.core.threads import on_thread
from lux.core.transcript import Event, Interrupt, Said
from lux.drivers.driver import DriverSetting
from lux.ledger.ledger import Purpose
from lux.models.metered import Cashier
from lux.spec.conversation import Answer, AnswererSpec, PersonaAnswerer, ScriptAnswerer

# An edit to this wording changes what agents are told: raise the scheme `answerer/1` with it.
_ROLE = (
    "You play the user of an AI agent. The agent has stopped to ask you something. Stay in your role, "
    "be brief, and do not do the agent's work for it.\n\nWho you are:\n{persona}"
)
_FORMS = {
    "ask": "The agent asks:\n{request}\n\nWrite only your answer.",
    "approve": "The agent asks for approval of:\n{request}\n\nBegin with YES or NO, and then say why.",
    "custom": "The agent sends this data:\n{request}\n\nWrite only the JSON that you send back.",
}
_YES_OR_NO = re.compile(
    r"\W*(yes|y|approved?|no|n|deny|denied)(?:\s*$|\s*[^\w\s]+|\s+(?=\w))(.*)", re.I | re.S
)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MOST_CONTEXT_CHARS = 8000

_terminals: dict[asyncio.AbstractEventLoop, asyncio.Lock] = {}


class Answerer:
    """One for a profile."""

    request_bytes = 2 * _MOST_CONTEXT_CHARS + 2000
    """Of a persona's longest request, for estimates."""

    def __init__(self, spec: AnswererSpec, setting: DriverSetting) -> None:
        self.spec = spec
        self.model = setting.model(spec.model) if isinstance(spec, PersonaAnswerer) else None
        keys = spec.model_dump(mode="json", exclude={"model"}, exclude_defaults=True)
        self.identity = digest("answerer/1", spec.type, keys, self.model and self.model.identity)


class Answering:
    """One for a unit. The case's script comes first, and then the profile's answerer."""

    def __init__(self, answerer: Answerer, case: Case, cashier: Cashier, purpose: Purpose, key: str) -> None:
        self._spec, self._model = answerer.spec, answerer.model
        self._case = case
        self._cashier = cashier
        self._purpose = replace(purpose, role="answerer")
        self._key = key
        shared = self._spec.answers if isinstance(self._spec, ScriptAnswerer) else ()
        self._script = [*(case.persona.answers if case.persona else ()), *shared]

    async def answer(self, asked: Interrupt, so_far: Sequence[Event]) -> Interrupt:
        """Its `answer` stays None if there is nobody to give one."""
        if line := self._scripted(asked):
            text = as_text(line.payload) if asked.kind == "custom" else line.text
            return replace(asked, answer=text or "", approved=line.approve)
        if isinstance(self._spec, ScriptAnswerer):
            return (
                replace(asked, answer="", approved=self._spec.approve) if asked.kind == "approve" else asked
            )
        if isinstance(self._spec, PersonaAnswerer):
            return await self._from_persona(asked, so_far, self._spec.persona)
        return await self._from_terminal(asked)

    def _scripted(self, asked: Interrupt) -> Answer | None:
        lines = [line for line in self._script if _kind(line) == asked.kind]
        for line in lines:
            if line.match and re.search(line.match, asked.request, re.IGNORECASE):
                return line
        if once := next((line for line in lines if not line.match), None):
            self._script.remove(once)
        return once

    async def _from_persona(self, asked: Interrupt, so_far: Sequence[Event], usual: str) -> Interrupt:
        assert self._model is not None
        persona = (self._case.persona and self._case.persona.description) or usual or "An ordinary user."
        # A user sees what was said, and not the agent's tools at work.
        said = retold(event for event in so_far if isinstance(event, Said | Interrupt))
        if len(said) > _MOST_CONTEXT_CHARS:
            said = f"{said[: _MOST_CONTEXT_CHARS // 2]}\n[…]\n{said[-_MOST_CONTEXT_CHARS // 2 :]}"
        question = _FORMS[asked.kind].format(request=shorten(asked.request, _MOST_CONTEXT_CHARS))
        messages = (
            Message("system", _ROLE.format(persona=persona)),
            Message("user", f"The conversation so far:\n{said}\n\n{question}"),
        )
        # By attempt, so that an answer which cannot be used is not replayed when the unit is tried again.
        key = digest("answer/1", self._key, self._cashier.within, len(so_far), messages)
        result, _ = await self._model.ask(self._cashier, key, self._purpose, lambda: messages)
        reply = result.reply
        if reply.finish == "stop" and reply.text.strip() and (answered := _read(asked, reply.text)):
            return answered
        raise UnitError(
            f"The persona gave no answer that can be used (it ended with `{reply.finish}`): "
            f"{shorten(reply.text) or '(empty)'}"
        )

    async def _from_terminal(self, asked: Interrupt) -> Interrupt:
        loop = asyncio.get_running_loop()
        if loop not in _terminals:
            _terminals.clear()
        hint = {"ask": "Your answer", "approve": "Approve? [y/n]", "custom": "Your answer, as JSON"}[
            asked.kind
        ]
        async with _terminals.setdefault(loop, asyncio.Lock()):
            heading = f"\nCase {self._case.id} ({self._purpose.candidate}) asks: {asked.request}\n"
            print(_CONTROL.sub("�", heading), end="", file=sys.stderr)
            while True:
                print(f"{hint}: ", end="", file=sys.stderr, flush=True)
                if (line := await on_thread(_typed_line)) is None:
                    raise UnitError("The agent asked a question, but lux's input is closed. Use a terminal.")
                if answered := _read(asked, line):
                    return answered


def _kind(line: Answer) -> str:
    return "approve" if line.approve is not None else "ask" if line.text is not None else "custom"


def _read(asked: Interrupt, text: str) -> Interrupt | None:
    text = text.strip()
    if asked.kind != "approve":
        return replace(asked, answer=text)
    if verdict := _YES_OR_NO.fullmatch(text):
        return replace(asked, answer=verdict[2].strip(), approved=verdict[1][0].lower() in "ya")
    return None


def payload_of(answered: Interrupt) -> object:
    """The answer to a `custom` interrupt as data, or as text if it is not JSON."""
    try:
        return orjson.loads(answered.answer or "null")
    except ValueError:
        return answered.answer


def _typed_line() -> str | None:
    # Unbuffered: a thread left waiting on `sys.stdin` would hold its lock when Python exits.
    line = b""
    while not line.endswith(b"\n"):
        try:
            byte = os.read(0, 1)
        except OSError:
            byte = b""
        if not byte:
            break
        line += byte
    return line.decode(errors="replace") if line else None
