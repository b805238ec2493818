"""What a driver does: run one case against one candidate."""

from __future__ import annotations

from typing import Protocol

from lux.cases.case import Case
from lux.core.money import Usage
from lux.ledger.ledger import Purpose
from lux.models.metered import Cashier, Meter
from lux.store.rows import Result
from lux.subjects.candidate import Candidate


class Driver(Protocol):
    @property
    def identity(self) -> str:
        """Names the profile's behaviour: never its name, price, key or timeouts."""

    @property
    def meter(self) -> Meter: ...

    def key(self, candidate: Candidate, case: Case, repetition: int) -> str:
        """Names a unit by its content, with the case as the agent sees it."""

    def request_bytes(self, candidate: Candidate, case: Case) -> int:
        """For estimates."""

    def ceiling(self, candidate: Candidate, case: Case) -> Usage | None:
        """The most tokens that a unit can use, or None if there is no telling."""

    async def run(
        self, cashier: Cashier, purpose: Purpose, candidate: Candidate, case: Case, repetition: int
    ) -> tuple[Result, bool]:
        """The unit's result, and whether it was paid for just now."""
