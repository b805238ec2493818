"""Rate limits as servers apply them, a client that works against one, and a clock that skips every wait."""

from __future__ import annotations

import asyncio
import math
import random
import selectors
from dataclasses import dataclass

from lux.models.throttle import backoff


class Bucket:
    """`rate` requests a second, of which `burst` can be saved up."""

    def __init__(self, rate, burst):
        self.rate, self.burst = rate, burst
        self._left, self._at = burst, None

    def take(self, now, in_flight):
        if self._at is not None:
            self._left = min(self.burst, self._left + (now - self._at) * self.rate)
        self._at = now
        if self._left < 1:
            return False
        self._left -= 1
        return True

    def shortest_time(self, calls, latency):
        return (calls - self.burst) / self.rate + latency


class Window:
    """`allowed` requests in each period of `seconds`."""

    def __init__(self, allowed, seconds):
        self.allowed, self.seconds = allowed, seconds
        self._start, self._period, self._used = None, 0, 0

    def take(self, now, in_flight):
        self._start = now if self._start is None else self._start
        if (period := (now - self._start) // self.seconds) != self._period:
            self._period, self._used = period, 0
        self._used += 1
        return self._used <= self.allowed

    def shortest_time(self, calls, latency):
        return (math.ceil(calls / self.allowed) - 1) * self.seconds + latency


class Slots:
    """`slots` requests at a time."""

    def __init__(self, slots):
        self.slots = slots

    def take(self, now, in_flight):
        return in_flight < self.slots

    def shortest_time(self, calls, latency):
        return calls * latency / self.slots


@dataclass(frozen=True)
class Result:
    share_of_limit: float
    """The shortest time that the limit allows, over the time taken."""
    share_refused: float


async def work(throttle, attempt, calls, concurrency):
    """Make `calls` calls, each until it succeeds. `attempt` returns an outcome and a Retry-After."""
    jobs = iter(range(calls))
    refused = 0

    async def worker():
        nonlocal refused
        for _ in jobs:
            for tries in range(1, 10**6):
                ticket = await throttle.enter() if throttle else None
                outcome, retry_after = await attempt()
                if throttle:
                    throttle.leave(ticket, outcome, retry_after)
                if outcome == "ok":
                    break
                refused += 1
                await asyncio.sleep(backoff(tries, retry_after))

    clock = asyncio.get_running_loop().time
    start = clock()
    await asyncio.gather(*(worker() for _ in range(concurrency)))
    return clock() - start, refused


def simulate(throttle, limit, *, latency, calls, concurrency, retry_after=None, seed=0):
    """Replies take `latency` on average, give or take half; the network adds a fiftieth of that."""
    chance = random.Random(seed)
    in_flight = 0

    async def attempt():
        nonlocal in_flight
        await asyncio.sleep(latency * chance.uniform(0.005, 0.015))
        taken = limit.take(asyncio.get_running_loop().time(), in_flight)
        if taken:
            in_flight += 1
            await asyncio.sleep(latency * chance.uniform(0.5, 1.5))
            in_flight -= 1
        await asyncio.sleep(latency * 0.01)
        return ("ok", None) if taken else ("throttled", retry_after)

    seconds, refused = without_waiting(work(throttle, attempt, calls, concurrency))
    return Result(limit.shortest_time(calls, latency) / seconds, refused / (calls + refused))


class _SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        if timeout is None:
            raise RuntimeError("Every task waits, and no timer is set.")
        self.now += timeout
        return []


def without_waiting(job):
    """Run a coroutine that does no I/O, moving the clock on in place of each wait."""
    selector = _SkippingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    try:
        return loop.run_until_complete(job)
    finally:
        loop.close()
