"""The only path to a paid call: reuse its stored result, or reserve, journal, call and settle."""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from typing import Protocol

from lux.core.errors import IntegrityError, Paused, UnitError
from lux.core.hashing import digest
from lux.core.money import FREE, ZERO, Price, Usage, dollars
from lux.core.replies import Reply
from lux.core.secrets import redact
from lux.core.text import shorten, storable
from lux.ledger.ledger import Ledger, Purpose, Reservation
from lux.ledger.prices import Tariff
from lux.ledger.totals import Largest
from lux.models.provider import Blocked, CallFailed, InDoubt, Mended, Refused, TooLong
from lux.models.throttle import Throttle, backoff
from lux.store.rows import Result
from lux.store.store import Store

# A provider that asks for a longer wait than this is down for now, and the user should hear of it.
_LONGEST_WAIT = 300

_WITHIN: ContextVar[int | None] = ContextVar("within", default=None)


class Billed(CallFailed):
    """An accident whose cost is known. It is settled, but leaves no result."""

    def __init__(self, message: str, spent: Reply) -> None:
        super().__init__(message)
        self.spent = spent


class UsersCode(Protocol):
    def verify(self) -> None:
        """Raise `Paused` if it is no longer what the keys name."""


@dataclass(frozen=True, eq=False)
class Meter:
    """The terms on which one model or hook is called."""

    label: str
    endpoint: str
    tariff: Tariff | None = None
    max_retries: int = 0
    call_limit: Decimal | None = None
    """The most that one call costs, by the user's word."""
    hook: UsersCode | None = None
    own_concurrency: int = 0

    def charge(self, reply: Reply) -> tuple[Price | None, Decimal | None]:
        """The price applied, if any, and the cost. A cost that the provider reports is the bill."""
        if reply.cost_usd is not None:
            return None, Decimal(str(reply.cost_usd))
        if self.tariff and reply.usage:
            price = self.tariff.price(reply.usage.total - reply.usage.output)
            return price, price.cost(reply.usage)
        free = self.tariff is not None and self.tariff.price(0) == FREE
        return None, ZERO if free else None

    def most_cost(self, ceiling: Usage | None) -> Decimal | None:
        return self.tariff.most_cost(ceiling) if self.tariff and ceiling else self.call_limit


@dataclass(frozen=True, slots=True)
class Call:
    key: str
    purpose: Purpose
    ceiling: Callable[[], Usage | None]
    send: Callable[[], Awaitable[Reply]]
    amend: Callable[[Reply, float], Reply] | None = None
    """Given the reply and its latency, makes the reply that is stored."""
    outgrown: Callable[[Result], bool] | None = None
    """Whether a stored result no longer stands for this call."""
    spare: Mapping[str, Decimal | int] | None = None
    """Set if `send` may make calls of its own: what to leave free for them, by cap."""


class Cashier:
    def __init__(
        self, ledger: Ledger, store: Store, *, reuse: bool, concurrency: int, notify: Callable[[str], None]
    ) -> None:
        self._ledger = ledger
        self._store = store
        self._reuse = reuse
        self._notify = notify
        self._shared_slots = asyncio.Semaphore(concurrency)
        self._own_slots: dict[str, asyncio.Semaphore] = {}
        self._throttles: defaultdict[str, Throttle] = defaultdict(Throttle)
        self._first_call: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._under_way: dict[str, asyncio.Event] = {}
        self._told_of_overrun = False

    @property
    def store(self) -> Store:
        return self._store

    @property
    def within(self) -> tuple[str, int] | None:
        """The run and the open attempt from inside which the present task is calling."""
        return None if (attempt := _WITHIN.get()) is None else (self._store.run, attempt)

    def wake_all(self) -> None:
        for throttle in self._throttles.values():
            throttle.release_all()

    async def obtain(self, meter: Meter, call: Call) -> tuple[Result, bool]:
        """The call's result, and whether it was paid for just now. Raises `UnitError` or `Paused`."""
        nested = _WITHIN.get() is not None
        while twin := self._under_way.get(call.key):
            if nested:  # The twin may be waiting for the slot or the money that this call's agent holds.
                return await self._obtain_apart(meter, call)
            await twin.wait()
        if found := self._store.find_result(call.key, reuse=self._reuse):
            result, already_used = found
            if not (call.outgrown and call.outgrown(result)):
                if not already_used:
                    self._store.add_reuse(result)
                return result, False
            if already_used:
                return await self._obtain_apart(meter, call)
        self._under_way[call.key] = asyncio.Event()
        try:
            if nested:  # It runs in its agent's slot, and queues behind no call that waits for the agent.
                return await self._with_retries(meter, call, call.ceiling()), True
            async with self._slots(meter):
                return await self._pay(meter, call), True
        except Paused as pause:
            self._ledger.stop(pause)
            raise
        finally:
            self._under_way.pop(call.key).set()

    async def _obtain_apart(self, meter: Meter, call: Call) -> tuple[Result, bool]:
        """A run holds one result for a key, so a second call needs a key of its own."""
        return await self.obtain(meter, replace(call, key=digest("again/1", call.key)))

    def _slots(self, meter: Meter) -> asyncio.Semaphore:
        if not meter.own_concurrency:
            return self._shared_slots
        return self._own_slots.setdefault(meter.endpoint, asyncio.Semaphore(meter.own_concurrency))

    async def _pay(self, meter: Meter, call: Call) -> Result:
        ceiling = call.ceiling()
        totals = self._ledger.totals
        blind = ("max_cost_usd" in totals.caps and meter.most_cost(ceiling) is None) or (
            ceiling is None and ("max_tokens" in totals.caps or "max_unpriced_calls" in totals.caps)
        )
        if blind and meter.label not in totals.largest:
            # Calls go one at a time until one shows what they cost, which bounds the overrun.
            async with self._first_call[meter.label]:
                if meter.label not in totals.largest:
                    return await self._with_retries(meter, call, ceiling)
        return await self._with_retries(meter, call, ceiling)

    async def _with_retries(self, meter: Meter, call: Call, ceiling: Usage | None) -> Result:
        # Calls that hold a ticket may be waiting for an agent's money, so those from inside one queue apart.
        throttle = self._throttles[meter.endpoint if _WITHIN.get() is None else f"{meter.endpoint} within"]
        retries = 0
        while True:
            successes = throttle.successes
            try:
                return await self._throttled(throttle, meter, call, ceiling)
            except Billed as failure:
                raise UnitError(f"{meter.label}: {storable(redact(str(failure)))}") from None
            except Blocked as failure:
                raise Paused(failure.reason, f"{meter.label}: {redact(str(failure))}") from None
            except (Refused, InDoubt) as failure:
                retry_after = failure.retry_after if isinstance(failure, Refused) else None
                # While others get through, a 429 is the rate limit at work and no outage.
                excused = (
                    isinstance(failure, Refused) and failure.throttled and throttle.successes > successes
                )
                # The provider has mended its own request, which it does only once.
                mended = isinstance(failure, Mended)
                retries += not (mended or (excused and meter.max_retries))
                if not failure.retry or retries > meter.max_retries or (retry_after or 0) > _LONGEST_WAIT:
                    raise UnitError(f"{meter.label}: {storable(redact(str(failure)))}") from None
                await self._ledger.until_stopped(backoff(max(retries, 1), retry_after))

    async def _throttled(self, throttle: Throttle, meter: Meter, call: Call, ceiling: Usage | None) -> Result:
        self._ledger.raise_if_stopped()
        ticket = await throttle.enter()
        try:
            result = await self._attempt(meter, call, ceiling)
        except BaseException as failure:
            if isinstance(failure, Refused) and failure.throttled:
                throttle.leave(ticket, "throttled", min(failure.retry_after or 0, _LONGEST_WAIT) or None)
            else:
                throttle.leave(ticket, "other")
            raise
        throttle.leave(ticket, "ok")
        return result

    async def _attempt(self, meter: Meter, call: Call, ceiling: Usage | None) -> Result:
        ledger = self._ledger
        if meter.hook:
            meter.hook.verify()
        worst = partial(self._reservation, meter, ceiling)
        nesting = (_WITHIN.get(), call.spare) if call.spare or _WITHIN.get() else ()
        attempt = await ledger.reserve(call.key, meter.label, call.purpose, worst, *nesting)
        started = time.perf_counter()
        try:
            reply = await (call.send() if call.spare is None else _send_within(attempt, call))
        except Billed as failure:
            spent = failure.spent
            ledger.settle(
                Result(call.key, self._store.run, attempt, spent, *meter.charge(spent), 0), keep=False
            )
            raise
        except TooLong as failure:
            reply = Reply(storable(redact(str(failure))), cost_usd=0, finish="too_long")
        except (Refused, Blocked) as failure:
            throttled = isinstance(failure, Refused) and failure.throttled
            ledger.refuse(attempt, "rate_limit" if throttled else getattr(failure, "reason", "turned_away"))
            raise
        except BaseException as failure:
            ledger.doubt(attempt, "no_reply" if isinstance(failure, CallFailed) else "stopped")
            if isinstance(failure, Exception) and not isinstance(
                failure, CallFailed | Paused | IntegrityError
            ):
                raise InDoubt(f"{type(failure).__name__}: {failure}", retry=False) from failure
            raise
        latency_ms = round((time.perf_counter() - started) * 1000, 1)
        if call.amend:
            reply = call.amend(reply, latency_ms)
        if reply.model is not None:
            reply = replace(reply, model=shorten(storable(str(reply.model))))
        return self._settle(
            meter, Result(call.key, self._store.run, attempt, reply, *meter.charge(reply), latency_ms)
        )

    def _reservation(self, meter: Meter, ceiling: Usage | None) -> Reservation:
        """The worst case, or the most that this model has really charged if that is more."""
        seen = self._ledger.totals.largest.get(meter.label) or Largest()
        costs = [cost for cost in (meter.most_cost(ceiling), seen.cost) if cost is not None]
        return Reservation(max(costs, default=None), max(ceiling.total if ceiling else 0, seen.tokens))

    def _settle(self, meter: Meter, result: Result) -> Result:
        try:
            if meter.hook:
                meter.hook.verify()
        except Paused:
            self._ledger.settle(result, keep=False)
            raise
        overruns = self._ledger.totals.overrun_calls
        result = self._ledger.settle(result)
        promised = meter.tariff is not None or meter.call_limit is not None
        if promised and self._ledger.totals.overrun_calls > overruns and not self._told_of_overrun:
            self._told_of_overrun = True
            self._notify(
                f"Overrun: {meter.label} charged {dollars(result.cost or ZERO)} for one call, more than was "
                "reserved. It is recorded in full, and later calls reserve that much."
            )
        if result.cost is None and meter.tariff:
            self._notify(f"{meter.label} reports no token usage, so each call is in doubt at its worst case.")
        return result


async def _send_within(attempt: int, call: Call) -> Reply:
    token = _WITHIN.set(attempt)
    try:
        return await call.send()
    finally:
        _WITHIN.reset(token)
