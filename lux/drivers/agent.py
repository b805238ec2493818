"""What an agent program must offer for `AgentDriver` to run it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from lux.cases.case import Case
from lux.core.money import Usage
from lux.core.transcript import EarlierCall
from lux.ledger.prices import Tariff

if TYPE_CHECKING:
    from lux.drivers.place import Place


@dataclass(frozen=True, slots=True)
class Spent:
    """For all turns so far. With no cost, the usage is priced by the agent's tariff."""

    usage: Usage | None = None
    cost_usd: Decimal | float | None = None
    model: str | None = None
    earlier_calls: tuple[EarlierCall, ...] = ()
    """Calls that it made through the cashier, which are settled already."""


class AgentFailed(Exception):
    """The candidate's doing: the unit fails, and that is stored."""

    def __init__(self, reason: str, *, over_cost_limit: bool = False) -> None:
        super().__init__(reason)
        self.over_cost_limit = over_cost_limit


class AgentErrored(Exception):
    """An accident: the unit has no score, and is tried again."""


class Conversation(Protocol):
    """One unit's talk with the agent. Its processes are ended for it."""

    async def send(self, prompt: str) -> str:
        """Run one turn, and return its reply. Events go to `place.record` as they come.

        Raises `AgentFailed` or `AgentErrored`; or, if nothing was billed, `Refused` or `Blocked`.
        """

    def spent(self) -> Spent:
        """Also asked after a failure. Figures that may lack a part must be None, which means in doubt."""

    async def close(self) -> None:
        """Called however the unit ends, before its processes are killed."""
        return


class Agent(Protocol):
    """Subclass it, to take the defaults."""

    label: str
    """Its name in the journal."""
    identity: str
    """Names all that shapes its behaviour beyond the keys of `AgentProfile`, its version included."""
    tariff: Tariff | None = None
    enforces_cost_limit: bool = False
    """If not, the user is told that `max_cost_usd` is only a reservation."""
    reports_tools: bool = True
    installs: bool = True
    """Whether `start` may write to the workspace."""
    commands: Sequence[Sequence[str]] = ()
    """Files beside the campaign that these name count in the key, and can be read in the sandbox."""
    readable: Sequence[Path] = ()
    """More that the sandbox must let it read. A program's own installation is found without this."""

    async def start(self, place: Place) -> Conversation:
        """Install the candidate, after the set-up commands. What it writes is not counted as a change."""

    def check(self) -> None:
        """Raise `InputError` if it cannot run here."""
        return

    def sees(self, case: Case) -> object:
        """What it is shown of a case besides the prompts, fixtures and persona, as JSON data for the key."""
        return None
