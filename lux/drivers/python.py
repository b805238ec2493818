"""Calls a function of the user's with each task."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Awaitable, Mapping
from copy import deepcopy
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from lux.cases.case import Case
from lux.core.files import files_digest, write_files
from lux.core.hashing import digest
from lux.core.hooks import HookFailed
from lux.core.replies import Reply
from lux.core.transcript import Event, Transcript
from lux.drivers.driver import Driver, DriverSetting
from lux.drivers.turns import NextTurn, conversation_key, converse
from lux.ledger.ledger import Purpose
from lux.models.metered import Call, Cashier, Meter
from lux.models.provider import InDoubt
from lux.models.python import as_reply
from lux.spec.profile import PythonProfile
from lux.store.rows import Result
from lux.subjects.candidate import Candidate
from lux.subjects.workspace import write_candidate


class Task:
    """What a python driver is handed. It holds copies, which the function may change freely."""

    def __init__(
        self, candidate: Candidate, case: Case, repetition: int, turn: NextTurn | None = None
    ) -> None:
        self.prompt: str = turn.prompt if turn else case.prompt
        self.history: list[dict[str, str]] = [asdict(message) for message in turn.history] if turn else []
        self.fields: Mapping[str, Any] = deepcopy(case.fields)
        self.files: dict[str, str] = dict(candidate.files)
        self.repetition: int = repetition
        # The same for every candidate, so that they are compared on the same luck.
        self.seed: int = int(digest("task-seed/1", case.prompt, case.fields, repetition)[:8], 16) >> 1
        self._candidate = candidate
        self._fixtures = case.fixtures

    @cached_property
    def workspace(self) -> Path:
        """A private folder that holds the fixtures and the candidate. It lasts for this call."""
        folder = Path(tempfile.mkdtemp(prefix="lux-unit-"))
        write_files(self._fixtures, folder)
        write_candidate(self._candidate, folder)
        return folder

    def close(self) -> None:
        if "workspace" in self.__dict__:
            shutil.rmtree(self.workspace, ignore_errors=True)


def build(profile: PythonProfile, setting: DriverSetting) -> PythonDriver:
    return PythonDriver(profile, setting)


class PythonDriver(Driver):
    reports = frozenset({"tools"})

    def __init__(self, profile: PythonProfile, setting: DriverSetting) -> None:
        self._hook = hook = setting.hook(profile.function, profile.depends_on)
        self._checkpoints = setting.checkpoints
        self._timeout = profile.timeout
        self.identity = digest("python/1", hook.identity)
        label = f"python/{profile.function}"
        self._meter = Meter(label, endpoint=label, call_limit=profile.max_cost_usd, hook=hook)

    @property
    def meter(self) -> Meter:
        return self._meter

    def key(self, candidate: Candidate, case: Case, repetition: int) -> str:
        fixtures = [files_digest(case.fixtures)] if case.fixtures else []
        key = digest("unit/1", self.identity, candidate.hash, case.prompt, case.fields, repetition, *fixtures)
        return conversation_key(key, case)

    def calls(self, case: Case) -> int:
        return len(case.prompts)

    async def run(
        self, cashier: Cashier, purpose: Purpose, candidate: Candidate, case: Case, repetition: int
    ) -> tuple[Result, bool]:
        key = self.key(candidate, case, repetition)

        def take(turn: NextTurn | None) -> Awaitable[tuple[Result, bool]]:
            call = Call(
                turn.key if turn else key,
                purpose,
                lambda: None,
                lambda: self._send(Task(candidate, case, repetition, turn)),
                turn.amend if turn else None,
            )
            return cashier.obtain(self._meter, call)

        return await (converse(key, case, self._checkpoints, take) if case.turns else take(None))

    async def _send(self, task: Task) -> Reply:
        try:
            return _with_own_events(as_reply(await self._hook.call(task, timeout=self._timeout)))
        except (HookFailed, TypeError) as failure:
            raise InDoubt(str(failure), retry=False) from None
        finally:
            task.close()


def _with_own_events(reply: Reply) -> Reply:
    """Of a transcript, a function gives only the events. Raises `TypeError` if they cannot be stored."""
    if reply.transcript is None:
        return reply
    if not all(isinstance(event, Event) for event in reply.transcript.events):
        raise TypeError("A transcript's events are Said, ToolCall, ToolResult or Interrupt.")
    orjson.dumps(transcript := Transcript(tuple(reply.transcript.events)))
    return replace(reply, transcript=transcript)
