"""What a driver does: run one case against one candidate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from lux.cases.case import Case
from lux.core.hooks import Hook
from lux.core.money import Usage
from lux.core.replies import Reply
from lux.ledger.ledger import Purpose
from lux.models.metered import Cashier, Meter
from lux.models.model import Model
from lux.spec.model import ModelSpec
from lux.store.rows import Result
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject

Report = Literal["files", "tools", "tool list"]


class Checkpoints(Protocol):
    """The fail-fast assertions between a case's turns."""

    def identity(self, case: Case) -> object:
        """Names them, as JSON data. Empty if there are none."""

    async def passed(self, case: Case, so_far: Reply) -> bool:
        """Whether the next turn may be sent. Raises `UnitError` if that cannot be told."""


@dataclass(frozen=True)
class DriverSetting:
    """Where a driver is made. Making one spends nothing; bad settings raise `InputError`."""

    profile: str
    folder: Path
    """The campaign's."""
    subject: Subject
    system_file: str
    notify: Callable[[str], None]
    model: Callable[[ModelSpec], Model]
    """The engine checks, prices and closes the models that are made through this."""
    hook: Callable[[str, tuple[str, ...]], Hook]
    checkpoints: Checkpoints


class Driver(Protocol):
    """Subclass it, to take the defaults."""

    identity: str
    """Names the profile's behaviour: never its name, price, key or timeouts."""
    role: str = "subject"
    """What its calls are journaled and capped as."""
    reports: frozenset[Report] = frozenset()
    """What its transcripts can hold. An assertion on anything else is refused."""

    @property
    def meter(self) -> Meter: ...

    def key(self, candidate: Candidate, case: Case, repetition: int) -> str:
        """Names a unit by its content, with the case as the agent sees it."""

    async def run(
        self, cashier: Cashier, purpose: Purpose, candidate: Candidate, case: Case, repetition: int
    ) -> tuple[Result, bool]:
        """The result of the unit's last call, and whether any was paid for just now."""

    def request_bytes(self, candidate: Candidate, case: Case) -> int:
        """For estimates."""
        return candidate.size + sum(len(prompt.encode()) for prompt in case.prompts)

    def ceiling(self, candidate: Candidate, case: Case) -> Usage | None:
        """The most tokens that one of a unit's calls can use, or None if there is no telling."""
        return None

    def calls(self, case: Case) -> int:
        """The most calls that a unit makes, retries aside."""
        return 1

    def likely_calls(self, case: Case) -> float:
        return self.calls(case)

    def check_case(self, case: Case) -> None:
        """Raise `InputError` if it cannot run this case."""
        return

    def check(self) -> None:
        """Raise `InputError` if units cannot run here. Called before any is."""
        return
