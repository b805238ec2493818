"""One shared slow-down for an endpoint, and the wait between the tries of one call.

A server does not say what its limit is, or of what kind. Until it first turns a call away, nothing
waits. Then the calls in flight are held to the number that it was seen to take, which suits a limit on
concurrent requests. If it turns a call away with none other in flight, its limit is a rate, and calls
are spaced in time instead. Either bound creeps up while calls succeed.
"""

from __future__ import annotations

import asyncio
import math
import random
from collections import deque
from dataclasses import dataclass
from typing import Literal

Outcome = Literal["ok", "throttled", "other"]

_FIRST_BACKOFF = 0.5
_LONGEST_BACKOFF = 60
_PROBE_AFTER = 24
"""About how many successes pass before the limit is tried again, and so how many there are to a 429."""
_SLOWER = 0.9
_SLOWEST_RATE = 1 / 20
_TIMER_SLACK = 0.01

# Its own generator, so that jitter never moves a seeded one.
_jitter = random.Random()


def backoff(tries: int, retry_after: float | None) -> float:
    """Seconds to wait after `tries` failures. Never less than the server asked for."""
    if retry_after is not None:
        return retry_after + _jitter.uniform(0, min(retry_after / 4, 2))
    longest = min(_FIRST_BACKOFF * 2.0 ** min(max(tries - 1, 0), 16), _LONGEST_BACKOFF)
    return _jitter.uniform(longest / 2, longest)


@dataclass(frozen=True, slots=True)
class Ticket:
    started: float
    cuts: int
    """How often the rate had been cut. Calls sent at one rate cut it only once between them."""


class Throttle:
    """`enter` before each attempt, and `leave` exactly once after it."""

    def __init__(self) -> None:
        self.successes = 0
        self._in_flight = 0
        self._window = math.inf
        self._rate = math.inf
        self._cuts = 0
        self._streak = 0
        self._next_start = 0.0
        self._accepted: deque[float] = deque(maxlen=256)
        self._waiters: deque[asyncio.Future[Ticket]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._released = False

    async def enter(self) -> Ticket:
        loop = asyncio.get_running_loop()
        now = loop.time()
        if self._released or (not self._waiters and self._has_room() and now >= self._next_start):
            return self._admit(now)
        waiter: asyncio.Future[Ticket] = loop.create_future()
        self._waiters.append(waiter)
        self._wake()
        try:
            return await waiter
        except asyncio.CancelledError:
            if waiter.done() and not waiter.cancelled():
                self.leave(waiter.result(), "other")
            raise

    def leave(self, ticket: Ticket, outcome: Outcome, retry_after: float | None = None) -> None:
        self._in_flight -= 1
        if outcome == "ok":
            self.successes += 1
            self._accepted.append(ticket.started)
            self._speed_up()
        elif outcome == "throttled":
            self._slow_down(ticket, retry_after)
        if self._waiters:
            self._wake()

    def release_all(self) -> None:
        """Let every call through, now and from now on: the run is stopping, and each must see that."""
        self._released = True
        if self._waiters:
            self._wake()

    def _has_room(self) -> bool:
        return self._in_flight + 1 <= self._window

    def _admit(self, now: float) -> Ticket:
        self._in_flight += 1
        self._next_start = max(self._next_start, now - _TIMER_SLACK) + 1 / self._rate
        return Ticket(now, self._cuts)

    def _wake(self) -> None:
        loop = asyncio.get_running_loop()
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._waiters and (self._released or self._has_room()):
            now = loop.time()
            if now < self._next_start and not self._released:
                self._timer = loop.call_at(self._next_start, self._wake)
                return
            if not (waiter := self._waiters.popleft()).done():
                waiter.set_result(self._admit(now))

    def _speed_up(self) -> None:
        self._streak += 1
        self._window += min(0.5, (self._streak / _PROBE_AFTER) ** 2 * 3 / _PROBE_AFTER)
        self._rate *= 1 + min(0.1, (self._streak / _PROBE_AFTER) ** 2 * 0.3 / _PROBE_AFTER)

    def _slow_down(self, ticket: Ticket, retry_after: float | None) -> None:
        streak, self._streak = self._streak, 0
        if self._in_flight and self._rate == math.inf:
            self._window = min(self._window, self._in_flight)
        elif ticket.cuts == self._cuts:
            now = asyncio.get_running_loop().time()
            self._cuts += 1
            self._window = math.inf
            recent = sum(started > now - 1 for started in self._accepted)
            self._rate = max(
                (self._rate if self._rate < math.inf else max(recent, 2)) * _SLOWER, _SLOWEST_RATE
            )
            self._next_start = now + max(1 / self._rate, (not streak and retry_after) or 0)
