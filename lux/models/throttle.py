"""One shared slow-down for an endpoint, and the wait between the tries of one call.

Until a server turns a call away, nothing waits. It does not say what kind of limit was met, so there
are two bounds. A call turned away with more in flight than the server usually takes lowers the
*window*, the number in flight. Any other lowers the *rate*, to just under that at which calls were
taken. Both creep up while calls succeed, slowly at first and then ever faster.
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
_PROBE_AFTER = 32
"""About how many successes take a bound back to the limit, and so how many there are to a 429."""
_HEADROOM = 0.05
_RARE = 0.15
_SHORTEST_PAUSE = 0.1
_LONGEST_PAUSE = 10
_OUTAGE_AFTER = 90
_LATEST_CALLS = 8
_STEEPEST_CUT = 0.75
_SLOWEST_RATE = 1 / 30
_TIMER_SLACK = 0.005

# Its own generator, so that jitter never moves a seeded one.
_jitter = random.Random()


def backoff(tries: int, retry_after: float | None) -> float:
    """Seconds to wait after `tries` failures. Never less than the server asked for."""
    if retry_after is not None:
        return retry_after + _jitter.uniform(0, min(retry_after / 4, 2))
    longest = min(_FIRST_BACKOFF * 2.0 ** min(max(tries - 1, 0), 16), _LONGEST_BACKOFF)
    return _jitter.uniform(longest / 2, longest)


@dataclass(slots=True, eq=False)
class Ticket:
    number: int
    started: float
    others: int
    """How many calls were in flight when it started."""
    outcome: Outcome | None = None


class Throttle:
    """`enter` before each attempt, and `leave` exactly once after it."""

    def __init__(self) -> None:
        self.successes = 0
        self._in_flight = 0
        self._admitted = 0
        self._recent: deque[Ticket] = deque(maxlen=1024)
        self._taken_loads: deque[int] = deque(maxlen=2 * _PROBE_AFTER)
        self._window = math.inf
        self._window_streak = 0
        self._rate = math.inf
        self._rate_streak = 0
        self._rate_cut = Ticket(0, -math.inf, 0)
        self._first_at_rate = 0
        self._probe_gap = 0.0
        self._last_success = -math.inf
        self._pause = 0.0
        self._next_start = -math.inf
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
        ticket.outcome = outcome
        if outcome == "ok":
            self.successes += 1
            self._last_success = asyncio.get_running_loop().time()
            self._taken_loads.append(self._in_flight)
            self._speed_up(ticket)
        elif outcome == "throttled":
            if self._was_crowded(ticket):
                self._narrow(ticket)
            else:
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
        self._admitted += 1
        ticket = Ticket(self._admitted, now, self._in_flight)
        self._recent.append(ticket)
        self._in_flight += 1
        self._next_start = max(self._next_start, now - _TIMER_SLACK) + max(1 / self._rate, self._probe_gap)
        self._probe_gap = 0
        return ticket

    def _wake(self) -> None:
        loop = asyncio.get_running_loop()
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self._waiters and (self._released or self._has_room()):
            now = loop.time()
            if now + _TIMER_SLACK / 5 < self._next_start and not self._released:
                self._timer = loop.call_at(self._next_start, self._wake)
                return
            if not (waiter := self._waiters.popleft()).done():
                waiter.set_result(self._admit(now))

    def _speed_up(self, ticket: Ticket) -> None:
        self._window_streak += 1
        self._rate_streak += 1
        window, self._window = self._window, self._window + min(_growth(self._window_streak), 0.5)
        if window < self._in_flight + 2 <= self._window:
            # Two calls can start now. Together they might meet a rate limit, and the window be blamed.
            self._probe_gap = (self._last_success - ticket.started) / self._window
        self._rate *= 1 + min(_growth(self._rate_streak) * _HEADROOM * 2, 0.05)

    def _was_crowded(self, ticket: Ticket) -> bool:
        others = max(ticket.others, self._in_flight)
        as_crowded = sum(load >= others for load in self._taken_loads)
        return others > 0 and as_crowded <= _RARE * len(self._taken_loads)

    def _narrow(self, ticket: Ticket) -> None:
        self._window = min(self._window, max(self._in_flight, 1))
        self._window_streak = 0

    def _slow_down(self, ticket: Ticket, retry_after: float | None) -> None:
        now = asyncio.get_running_loop().time()
        if now - self._last_success > _OUTAGE_AFTER:
            # No rate works. Let each call use up its own retries side by side, and not one after another.
            self._rate, self._next_start = math.inf, now
            return
        if ticket.number < self._first_at_rate:
            return  # It was sent before the last slow-down took hold.
        if ticket.number == self._first_at_rate:
            # Two in a row: the allowance is used up. It is waited for, which says nothing of the rate.
            self._pause = retry_after or min(max(1.5 * self._pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)
        else:
            self._rate = max(min(self._rate, self._likely_limit(ticket)) * (1 - _HEADROOM), _SLOWEST_RATE)
            self._rate_cut = ticket
            self._pause = 1 / self._rate
        self._rate_streak = 0
        self._first_at_rate = self._admitted + 1
        self._next_start = now + self._pause

    def _likely_limit(self, refused: Ticket) -> float:
        """The allowance was empty at the last cut and is now, so the calls taken between tell its rate.

        That is too low if some went unused, which is slow to find out, while too high costs one more
        429. So it is never put far below the rate of the latest calls.
        """
        taken = [
            ticket.started
            for ticket in self._recent
            if self._rate_cut.number < ticket.number < refused.number and ticket.outcome != "throttled"
        ]
        since = max(self._rate_cut.started, self._recent[0].started)
        average = (len(taken) + 1) / max(refused.started - since, _TIMER_SLACK)
        latest = taken[-_LATEST_CALLS:]
        lately = len(latest) / max(refused.started - latest[0], _TIMER_SLACK) if latest else 0
        return max(average, _STEEPEST_CUT * min(lately, self._rate))


def _growth(streak: int) -> float:
    """Steps that add up to 1 over the first `_PROBE_AFTER` successes."""
    return 3 * streak**2 / _PROBE_AFTER**3
