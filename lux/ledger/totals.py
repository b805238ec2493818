"""What a run has spent: always a replay of its journal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from lux.core.money import ZERO, Usage, exact
from lux.ledger.journal import GENESIS, MALFORMED, JournalReader, Record

CAPS = (
    "max_cost_usd",
    "max_tokens",
    "max_calls",
    "max_metric_calls",
    "max_judge_calls",
    "max_proposal_calls",
    "max_unpriced_calls",
    "max_wall_time",
)
CAP_OF_ROLE = {"subject": "max_metric_calls", "judge": "max_judge_calls", "proposal": "max_proposal_calls"}
Caps = Mapping[str, Decimal]


@dataclass(slots=True)
class Tally:
    """Attempts that have ended. `calls` counts those settled or in doubt."""

    calls: int = 0
    cost: Decimal = ZERO
    in_doubt: Decimal = ZERO
    in_doubt_calls: int = 0
    refused_calls: int = 0
    unpriced_calls: int = 0
    tokens: list[int] = field(default_factory=lambda: [0, 0, 0, 0])

    def add(self, attempt: Record, ending: Record) -> None:
        if ending["type"] == "refuse":
            self.refused_calls += 1
            return
        self.calls += 1
        if ending.get("usd") is not None:
            self.cost += Decimal(ending["usd"])
        else:
            self.in_doubt += Decimal(attempt["usd"] or 0)
            self.in_doubt_calls += ending["type"] == "doubt" or attempt["usd"] is not None
            self.unpriced_calls += ending["type"] == "settle" or attempt["usd"] is None
        if usage := ending.get("usage"):
            self.tokens = [a + b for a, b in zip(self.tokens, usage, strict=True)]


@dataclass(frozen=True)
class RoleSpend:
    calls: int
    cost_usd: float


@dataclass(frozen=True)
class Spend:
    """`cost_usd` ≤ the provider's bill ≤ `cost_usd` + `in_doubt_usd`."""

    cost_usd: float
    in_doubt_usd: float
    calls: int
    in_doubt_calls: int
    refused_calls: int
    unpriced_calls: int
    tokens: Usage
    by_role: Mapping[str, RoleSpend]


@dataclass(slots=True)
class Largest:
    """A model's dearest calls among those that passed their reservation, or had none."""

    cost: Decimal | None = None
    tokens: int = 0


def claim(attempt: Record) -> dict[str, Decimal | int]:
    """What an attempt holds against each cap until it ends."""
    held: dict[str, Decimal | int] = {
        "max_cost_usd": Decimal(attempt["usd"] or 0),
        "max_tokens": attempt["tokens"],
        "max_calls": 1,
        "max_unpriced_calls": attempt["usd"] is None,
    }
    if cap := CAP_OF_ROLE.get(attempt["role"]):
        held[cap] = 1
    return held


class Totals:
    def __init__(self) -> None:
        self.begin: Record = {}
        self.last: Record = {}
        self.caps: Caps = {}
        self.open: dict[int, Record] = {}
        self.by_role: defaultdict[str, Tally] = defaultdict(Tally)
        self.used: defaultdict[str, Decimal | int] = defaultdict(int)
        """Against each cap but time: what was settled, what is in doubt, and what open attempts hold."""
        self.largest: dict[str, Largest] = {}
        self.overrun = ZERO
        self.overrun_calls = 0
        self.running_ms = 0
        self.last_stored = 0
        """The latest attempt whose settlement names a stored result."""
        self.decisions: dict[tuple[str, str], Any] = {}

    @property
    def head(self) -> str:
        return str(self.last.get("hash", GENESIS))

    def apply(self, record: Record) -> None:
        kind = record["type"]
        if self.last and kind != "session":
            self.running_ms += record["t"] - self.last["t"]
        self.last = record
        if kind == "attempt":
            self.open[record["seq"]] = record
            for cap, amount in claim(record).items():
                self.used[cap] += amount
        elif kind in ("settle", "refuse", "doubt"):
            # An attempt that has already ended is not counted again.
            if attempt := self.open.pop(record["attempt"], None):
                self._end(attempt, record)
        elif kind == "session":
            self.caps = {cap: Decimal(limit) for cap, limit in record["budget"].items()}
        elif kind == "begin":
            self.begin = record
        elif "name" in record:
            self.decisions[kind, record["name"]] = record["value"]

    def _end(self, attempt: Record, ending: Record) -> None:
        self.by_role[attempt["role"]].add(attempt, ending)
        if ending["type"] == "refuse":
            for cap, amount in claim(attempt).items():
                self.used[cap] -= amount
        elif ending["type"] == "settle":
            self._settle(attempt, ending)

    def _settle(self, attempt: Record, settlement: Record) -> None:
        """Swap the reservation for the real figures. One that is unknown stays held."""
        if settlement["result"]:
            self.last_stored = max(self.last_stored, attempt["seq"])
        largest = self.largest.setdefault(attempt["model"], Largest())
        self.used["max_unpriced_calls"] += (settlement["usd"] is None) - (attempt["usd"] is None)
        if settlement["usd"] is not None:
            cost = Decimal(settlement["usd"])
            excess = cost - Decimal(attempt["usd"] or 0)
            self.used["max_cost_usd"] += excess
            if excess > 0 or attempt["usd"] is None:
                largest.cost = max(cost, largest.cost or ZERO)
            if excess > 0 and attempt["usd"] is not None:
                self.overrun += excess
                self.overrun_calls += 1
        if settlement["usage"] is not None:
            tokens = sum(settlement["usage"])
            self.used["max_tokens"] += tokens - attempt["tokens"]
            if tokens > attempt["tokens"]:
                largest.tokens = max(tokens, largest.tokens)

    def seconds_at(self, t: int) -> Decimal:
        """Time spent running, up to a moment in the present session."""
        return Decimal(self.running_ms + t - self.last["t"]) / 1000

    def summary(self) -> Record:
        """What an `end` record says of the attempts before it."""
        whole = merged(self.by_role.values())
        return {"calls": whole.calls, "cost_usd": exact(whole.cost), "in_doubt_usd": exact(whole.in_doubt)}

    def broken_cap(self, attempt: Record) -> str | None:
        """The cap that starting `attempt` now would break, if any."""
        if not self.caps:
            return None
        if "max_wall_time" in self.caps and self.seconds_at(attempt["t"]) >= self.caps["max_wall_time"]:
            return "max_wall_time"
        for cap, amount in claim(attempt).items():
            if cap in self.caps and self.used[cap] + amount > self.caps[cap]:
                return cap
        return None

    def spend(self, *, open_in_doubt: bool = True) -> Spend:
        """Attempts that are still open count as in doubt, unless they are known to be in flight."""
        unsettled: defaultdict[str, Tally] = defaultdict(Tally)
        for attempt in self.open.values() if open_in_doubt else ():
            unsettled[attempt["role"]].add(attempt, {"type": "doubt"})
        roles = {
            role: merged([self.by_role.get(role, Tally()), unsettled.get(role, Tally())])
            for role in (*self.by_role, *unsettled)
        }
        whole = merged(roles.values())
        return Spend(
            float(whole.cost),
            float(whole.in_doubt),
            whole.calls,
            whole.in_doubt_calls,
            whole.refused_calls,
            whole.unpriced_calls,
            Usage(*whole.tokens),
            {role: RoleSpend(tally.calls, float(tally.cost)) for role, tally in roles.items()},
        )


def merged(tallies: Iterable[Tally]) -> Tally:
    whole = Tally()
    for tally in tallies:
        whole.calls += tally.calls
        whole.cost += tally.cost
        whole.in_doubt += tally.in_doubt
        whole.in_doubt_calls += tally.in_doubt_calls
        whole.refused_calls += tally.refused_calls
        whole.unpriced_calls += tally.unpriced_calls
        whole.tokens = [a + b for a, b in zip(whole.tokens, tally.tokens, strict=True)]
    return whole


def replay(journal: JournalReader) -> Totals:
    totals = Totals()
    try:
        for record in journal:
            totals.apply(record)
    except MALFORMED:
        raise journal.malformed() from None
    return totals
