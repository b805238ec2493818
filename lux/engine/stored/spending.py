"""When and on what a run spent, from one pass over its journal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from lux.ledger.journal import Record
from lux.ledger.totals import Tally, Totals


class Moment(NamedTuple):
    """What had been spent by then."""

    seconds: float = 0
    cost_usd: float = 0
    calls: int = 0


class Spending:
    def __init__(self, records: Iterable[Record], *, live: bool) -> None:
        self.totals = Totals()
        self.by_role_and_model: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
        self.moments = [Moment()]
        """One for each settled call."""
        self.scored_at: dict[tuple[str, str], Moment] = {}
        """The last call made to score a candidate, by its id and the split."""
        for record in records:
            attempt = self.totals.open.get(record.get("attempt", 0))
            self.totals.apply(record)
            if attempt and attempt["seq"] not in self.totals.open:
                self._end(attempt, record)
        for attempt in () if live else self.totals.open.values():
            self._end(attempt, {"type": "doubt"})

    def _end(self, attempt: Record, ending: Record) -> None:
        self.by_role_and_model[attempt["role"], attempt["model"]].add(attempt, ending)
        if ending["type"] == "settle":
            last = self.moments[-1]
            cost = last.cost_usd + float(ending["usd"] or 0)
            self.moments.append(Moment(self.totals.running_ms / 1000, cost, last.calls + 1))
            if attempt["role"] != "proposal":
                self.scored_at[attempt["candidate"], attempt["split"]] = self.moments[-1]
