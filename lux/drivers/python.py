"""Calls a function of the user's with each task."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Mapping
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any

from lux.cases.case import Case
from lux.core.hashing import digest
from lux.core.hooks import Hook, HookFailed
from lux.core.money import Usage
from lux.core.replies import Reply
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

    def __init__(self, candidate: Candidate, case: Case, repetition: int) -> None:
        self.prompt: str = case.prompt
        self.fields: Mapping[str, Any] = deepcopy(case.fields)
        self.files: dict[str, str] = dict(candidate.files)
        self.repetition: int = repetition
        # The same for every candidate, so that they are compared on the same luck.
        self.seed: int = int(digest("task-seed/1", case.prompt, case.fields, repetition)[:8], 16) >> 1
        self._candidate = candidate

    @cached_property
    def workspace(self) -> Path:
        """A private folder that holds the candidate, made on first use and removed after the call."""
        folder = Path(tempfile.mkdtemp(prefix="lux-unit-"))
        write_candidate(self._candidate, folder)
        return folder

    def close(self) -> None:
        if "workspace" in self.__dict__:
            shutil.rmtree(self.workspace, ignore_errors=True)


class PythonDriver:
    def __init__(self, profile: PythonProfile, hook: Hook) -> None:
        self._hook = hook
        self._timeout = profile.timeout
        self.identity = digest("python/1", hook.identity)
        label = f"python/{profile.function}"
        self.meter = Meter(label, endpoint=label, call_limit=profile.max_cost_usd, hook=hook)

    def key(self, candidate: Candidate, case: Case, repetition: int) -> str:
        return digest("unit/1", self.identity, candidate.hash, case.prompt, case.fields, repetition)

    def request_bytes(self, candidate: Candidate, case: Case) -> int:
        return candidate.size + len(case.prompt.encode())

    def ceiling(self, candidate: Candidate, case: Case) -> Usage | None:
        return None

    async def run(
        self, cashier: Cashier, purpose: Purpose, candidate: Candidate, case: Case, repetition: int
    ) -> tuple[Result, bool]:
        key = self.key(candidate, case, repetition)
        call = Call(key, purpose, lambda: None, lambda: self._send(Task(candidate, case, repetition)))
        return await cashier.obtain(self.meter, call)

    async def _send(self, task: Task) -> Reply:
        try:
            return as_reply(await self._hook.call(task, timeout=self._timeout))
        except (HookFailed, TypeError) as failure:
            raise InDoubt(str(failure), retry=False) from None
        finally:
            task.close()
