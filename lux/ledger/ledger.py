"""The one gate for money: reserve, journal, call, settle."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar, cast

import orjson

from lux.core.errors import IntegrityError, LuxError, Paused
from lux.core.money import dollars, exact
from lux.core.version import __version__
from lux.ledger.committer import Committer
from lux.ledger.journal import FORMAT, JournalFile, JournalReader, Record
from lux.ledger.totals import CAPS, Totals, claim, replay
from lux.spec.budget import Budget
from lux.store.folder import RunFolder
from lux.store.rows import Result
from lux.store.store import Store

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Purpose:
    """What a call is for, as the audit groups it."""

    role: str
    candidate: str | None = None
    split: str | None = None
    profile: str | None = None


@dataclass(frozen=True, slots=True)
class Reservation:
    cost: Decimal | None
    """None if the price is unknown."""
    tokens: int


def caps_of(budget: Budget) -> dict[str, Decimal]:
    return {cap: Decimal(str(limit)) for cap in CAPS if (limit := getattr(budget, cap)) is not None}


def settlement(result: Result) -> Record:
    """The fields of a `settle` record."""
    usage = result.reply.usage
    return {
        "attempt": result.attempt,
        "usage": usage and list(usage.counts),
        "price": result.price and [exact(rate) for rate in result.price.rates],
        "usd": None if result.cost is None else exact(result.cost),
        "model": result.reply.model,
        "result": result.hash or None,
    }


class Ledger:
    """A run's journal, open for writing. The caller holds the run's lock."""

    def __init__(self, run: RunFolder, store: Store) -> None:
        self._chain = JournalReader(run.journal)
        self.totals = replay(self._chain) if run.journal.exists() else Totals()
        if store.last_attempt() > self._chain.seq:
            raise IntegrityError(shortened(run, self._chain.seq, store.last_attempt()))
        if store.last_attempt() < self.totals.last_stored:
            raise IntegrityError(
                f"{run.journal}:{self.totals.last_stored}: this call was paid for, but {run.state.database} "
                "has lost its result. Restore the store from a backup, or begin again with `lux run --fresh`."
            )
        file = JournalFile(run.journal)
        if self._chain.torn:
            file.set_aside(self._chain.torn, self._chain.seq)
        self.stopped: LuxError | None = None
        self._run = run
        self._store = store
        self._committer = Committer(run.state, store, file, self.stop)
        self._stopping = asyncio.Event()
        self._changed = asyncio.Event()
        # Open attempts that cannot end until a call made from inside them gets its reservation.
        self._stalled: set[int] = set()
        # The wall clock is read once, so that setting it cannot change the time spent running.
        self._clock_offset = time.time() - time.monotonic()

    def now(self) -> int:
        return int((self._clock_offset + time.monotonic()) * 1000)

    def append(self, kind: str, fields: Mapping[str, object]) -> int:
        return self._append({"type": kind, "t": self.now(), **fields})

    def _append(self, record: Record) -> int:
        self._committer.queue(self._chain.link(record))
        self.totals.apply(record)
        return self._chain.seq

    async def sync(self) -> None:
        await self._committer.sync()

    def begin(self, **about: object) -> None:
        self.append("begin", {"format": FORMAT, "run": self._run.id, **about})

    def start_session(self, budget: Budget) -> None:
        """Put a budget in force, and end the attempts that a dead process left open."""
        caps = {cap: exact(limit) for cap, limit in caps_of(budget).items()}
        self.append("session", {"lux": __version__, "budget": caps})
        for seq, attempt in list(self.totals.open.items()):
            result = self._store.result(attempt["key"], self._run.id)
            if result is None or result.attempt != seq:
                self.doubt(seq, "killed")
            else:
                self._end_with(result)

    async def reserve(
        self,
        key: str,
        model: str,
        purpose: Purpose,
        worst: Callable[[], Reservation],
        within: int | None = None,
        spare: Mapping[str, Decimal | int] | None = None,
    ) -> int:
        """Hold a call's worst case against the budget, and put that on the disk. Returns the attempt.

        `within` is the open attempt that makes this call, as an agent does that asks a persona. `spare` is
        what calls from inside this one may need of each cap: rather than crowd those out, it waits.
        """
        while True:
            self.raise_if_stopped()
            reservation = worst()
            attempt: Record = {
                "type": "attempt",
                "t": self.now(),
                "key": key,
                "role": purpose.role,
                "model": model,
                "candidate": purpose.candidate,
                "split": purpose.split,
                "profile": purpose.profile,
                "usd": None if reservation.cost is None else exact(reservation.cost),
                "tokens": reservation.tokens,
            }
            cap = self.totals.broken_cap(attempt)
            if cap is None:
                if within is not None or not (self._stalled or (spare and self._crowds(attempt, spare))):
                    break
                await self._changed.wait()
            elif cap == "max_wall_time":
                self.stop(_out_of_time(self.totals.caps[cap]))
            elif self._may_free_up(within):
                # Calls in flight mostly cost less than they hold, so the money may not be gone.
                await self._wait(within)
            else:
                self.stop(Paused("budget", self._out_of(cap, attempt)))
        seq = self._append(attempt)
        try:
            await self.sync()
        except BaseException:
            self.refuse(seq, "not_sent")
            raise
        return seq

    def _crowds(self, attempt: Record, spare: Mapping[str, Decimal | int]) -> bool:
        totals, held = self.totals, claim(attempt)
        return bool(totals.open) and any(
            totals.used[cap] + held.get(cap, 0) + amount * (len(totals.open) + 1) > totals.caps[cap]
            for cap, amount in spare.items()
            if cap in totals.caps
        )

    def _may_free_up(self, within: int | None) -> bool:
        if within is None:
            return bool(self.totals.open)
        return any(seq != within and seq not in self._stalled for seq in self.totals.open)

    async def _wait(self, within: int | None) -> None:
        if within is None:
            await self._changed.wait()
            return
        self._stalled.add(within)
        try:
            await self._changed.wait()
        finally:
            self._stalled.discard(within)

    def _out_of(self, cap: str, attempt: Record) -> str:
        limit, used, needed = self.totals.caps[cap], self.totals.used[cap], claim(attempt).get(cap, 0)
        if cap == "max_cost_usd":
            facts = f"{dollars(used)} of {dollars(limit)} is spent or in doubt"
            facts += f", and the next call could cost {dollars(needed)}"
        elif cap == "max_tokens":
            facts = f"{used:,} of {limit:,} tokens are used, and the next call could use {needed:,}"
        else:
            facts = f"{used:,} of {limit:,} calls are used"
        advice = f"Raise `budget.{cap}` in the campaign file"
        if cap in ("max_cost_usd", "max_tokens") and used < limit / 2:
            advice += ", or lower the model's `max_output_tokens`"
        return f"The budget ran out: {facts}. {advice}."

    def settle(self, result: Result, *, keep: bool = True) -> Result:
        """Store the result, then record its cost. Without `keep`, it is charged but never reused."""
        result = self._store.add_result(result) if keep else result
        self._end_with(result)
        return result

    def _end_with(self, result: Result) -> None:
        if result.reply.finish == "too_long" and not result.cost and result.reply.usage is None:
            self.refuse(result.attempt, "too_long")
        else:
            self.append("settle", settlement(result))
            self._wake()

    def refuse(self, attempt: int, why: str) -> None:
        self.append("refuse", {"attempt": attempt, "why": why})
        self._wake()

    def doubt(self, attempt: int, why: str) -> None:
        self.append("doubt", {"attempt": attempt, "why": why})
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    def recall(self, kind: str, name: str) -> object | None:
        return self.totals.decisions.get((kind, name))

    def decide(self, kind: str, name: str, choose: Callable[[], T]) -> T:
        """Make a choice once and journal it; a replay gets the same answer. The value is JSON data."""
        if (kind, name) not in self.totals.decisions:
            self.append(kind, {"name": name, "value": orjson.loads(orjson.dumps(choose()))})
        return cast(T, self.totals.decisions[kind, name])

    def stop(self, reason: LuxError) -> None:
        """Let calls in flight settle, and start no more. The first reason stands."""
        self.stopped = self.stopped or reason
        self._stopping.set()
        self._wake()

    def raise_if_stopped(self) -> None:
        if self.stopped:
            raise self.stopped

    async def until_stopped(self, seconds: float | None = None) -> None:
        """With `seconds`, this is the wait before a retry, which cannot outlast `max_wall_time`."""
        limit = self.totals.caps.get("max_wall_time")
        left = math.inf if limit is None else float(limit - self.totals.seconds_at(self.now()))
        try:
            await asyncio.wait_for(self._stopping.wait(), None if seconds is None else min(seconds, left))
        except TimeoutError:
            if limit is not None and seconds is not None and left <= seconds:
                self.stop(_out_of_time(limit))

    def saved_totals(self) -> Totals:
        """After a sync. They differ from `totals` if a write failed."""
        return replay(JournalReader(self._run.journal)) if self._committer.failure else self.totals

    async def close(self) -> None:
        await self._committer.close()


def _out_of_time(limit: Decimal) -> Paused:
    return Paused(
        "budget",
        f"The budget ran out: the run has used its {exact(limit)} seconds. "
        "Raise `budget.max_wall_time` in the campaign file.",
    )


def shortened(run: RunFolder, records: int, attempt: int) -> str:
    return (
        f"{run.journal}:{records + 1}: the journal ends here, but the store holds the result of its "
        f"record {attempt}. Restore the journal from a backup, or begin again with `lux run --fresh`."
    )
