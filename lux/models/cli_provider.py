"""An agent program as a plain model, for those who have a subscription and no key."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from lux.core.child import Child, Flood, scratch_folder
from lux.core.files import remove
from lux.core.money import Usage
from lux.core.replies import Message, Reply
from lux.core.secrets import redact, without
from lux.core.text import storable
from lux.core.transcript import Event
from lux.ledger.prices import Tariff
from lux.models import wire
from lux.models.cli_program import Login, Program, bare_environment
from lux.models.provider import InDoubt, Refused


class Stream(Protocol):
    """Reads one process's JSON lines."""

    def feed(self, line: Mapping[str, object]) -> list[Event]: ...

    def reply(self, code: int, log: str) -> Reply:
        """Once the process has ended. Raises `CallFailed`."""


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    env: Mapping[str, str]
    input: bytes
    stream: Stream


class CliProvider:
    """Each call has an empty home and an empty folder, no tools and no skills."""

    wanted_concurrency = 0

    def __init__(self, program: Program) -> None:
        self.program = program
        self.endpoint = program.gateway or program.spec.provider
        self.call_limit = program.params.max_cost_usd

    @property
    def tariff(self) -> Tariff | None:
        return self.program.tariff

    def launch(self, system: str, prompt: str, home: Path, login: Login) -> Launch:
        raise NotImplementedError

    def identity(self) -> Mapping[str, object]:
        return {"wording": 1, **self.program.identity()}

    def check(self) -> None:
        self.program.check_installed()
        self.program.login()

    def ceiling(self, messages: Sequence[Message]) -> Usage | None:
        """The program adds text of its own, and takes no limit on its output."""
        return None

    async def complete(self, messages: Sequence[Message]) -> Reply:
        login = self.program.ready()
        root = scratch_folder()
        try:
            reply = await self._run(messages, root, login)
        finally:
            remove(root)
        text = reply.text
        for secret in login.secrets:
            text = without(secret, text)
        return replace(reply, text=storable(text))

    async def _run(self, messages: Sequence[Message], root: Path, login: Login) -> Reply:
        title, seconds = self.program.title, self.program.spec.timeout
        try:
            (home := root / "home").mkdir()
            (folder := root / "empty").mkdir()
            launch = self.launch(*_flattened(messages), home, login)
            child = Child(launch.argv, folder, {**bare_environment(), **launch.env})
        except OSError as error:
            raise Refused(f"Cannot run {title}: {error.strerror}.", retry=False) from None
        try:
            async with asyncio.timeout(seconds):
                child.write(launch.input)
                child.close_input()
                async for line in child.lines():
                    launch.stream.feed(wire.fields(wire.parse(line.encode())))
                return launch.stream.reply(await child.wait(), redact(child.log))
        except TimeoutError:
            raise InDoubt(f"{title} gave no reply in {seconds:g} s. Raise `timeout`.", retry=False) from None
        except Flood as flood:
            raise InDoubt(f"{title}: {flood}", retry=False) from None
        finally:
            await child.end()

    async def close(self) -> None:
        """It holds nothing open."""


def _flattened(messages: Sequence[Message]) -> tuple[str, str]:
    """The programs take one system text and one prompt, so earlier turns are quoted in the prompt."""
    system = "\n\n".join(each.content for each in messages if each.role == "system")
    turns = [each for each in messages if each.role != "system"]
    if len(turns) == 1:
        return system, turns[0].content
    quoted = (f"<{each.role}>\n{each.content}\n</{each.role}>" for each in turns)
    return system, "\n".join([*quoted, "Write the assistant's next message, and nothing else."])
