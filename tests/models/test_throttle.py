import asyncio

import pytest

from lux.models import throttle as throttle_module
from lux.models.throttle import Throttle, backoff
from tests.support.limits import Bucket, Slots, Window, simulate, without_waiting


@pytest.fixture(autouse=True)
def seeded_jitter():
    throttle_module._jitter.seed(0)


def now():
    return asyncio.get_running_loop().time()


async def full_throttle():
    """One that lets a single call through, and that call's ticket."""
    throttle = Throttle()
    held, refused = await throttle.enter(), await throttle.enter()
    throttle.leave(refused, "throttled")
    return throttle, held


def test_nothing_waits_until_a_call_is_turned_away():
    async def run():
        throttle = Throttle()
        for outcome in ("ok", "other", "ok"):
            for ticket in [await throttle.enter() for _ in range(500)]:
                throttle.leave(ticket, outcome)
        return now(), throttle.successes

    assert without_waiting(run()) == (0, 1000)


@pytest.mark.parametrize(
    ("limit", "latency"),
    [
        (Bucket(50, 50), 0.003),
        (Bucket(8, 8), 3),
        (Bucket(0.5, 3), 2),
        (Slots(1), 0.1),
        (Slots(10), 2),
        (Window(100, 60), 2),
    ],
)
def test_it_stays_near_a_limit_with_few_refusals(limit, latency):
    result = simulate(Throttle(), limit, latency=latency, calls=1500, concurrency=64)
    assert result.share_of_limit > 0.85
    assert result.share_refused < (0.2 if isinstance(limit, Window) else 0.1)


def test_it_recovers_when_the_limit_goes():
    class Lifted(Bucket):
        def take(self, now, in_flight):
            return now > 30 or super().take(now, in_flight)

    result = simulate(Throttle(), Lifted(2, 2), latency=1, calls=3000, concurrency=64)
    assert result.share_of_limit > 8


def test_repeated_refusals_make_every_call_wait_as_asked():
    async def run():
        throttle = Throttle()
        for outcome in ("ok", "throttled", "throttled"):
            throttle.leave(await throttle.enter(), outcome, 20)
        before = now()
        await throttle.enter()
        return now() - before

    assert without_waiting(run()) == pytest.approx(20, abs=0.01)


@pytest.mark.parametrize(("successes", "longest"), [(0, 0), (5, 120)])
def test_refusals_without_end_do_not_hold_up_a_run(successes, longest):
    async def run():
        throttle = Throttle()
        for outcome in ["ok"] * successes + ["throttled"] * 500:
            throttle.leave(await throttle.enter(), outcome)
        return now()

    assert without_waiting(run()) <= longest


def test_release_wakes_every_waiter():
    async def run():
        throttle, _ = await full_throttle()
        waiters = [asyncio.create_task(throttle.enter()) for _ in range(5)]
        await asyncio.sleep(1000)
        assert not any(waiter.done() for waiter in waiters)
        throttle.release_all()
        await asyncio.gather(*waiters, throttle.enter())
        return now()

    assert without_waiting(run()) == 1000


@pytest.mark.parametrize("already_admitted", [False, True])
def test_a_cancelled_waiter_keeps_no_place(already_admitted):
    async def run():
        throttle, held = await full_throttle()
        cancelled, patient = (asyncio.create_task(throttle.enter()) for _ in range(2))
        await asyncio.sleep(1)
        steps = [cancelled.cancel, lambda: throttle.leave(held, "other")]
        for step in reversed(steps) if already_admitted else steps:
            step()
        return (await patient).others

    assert without_waiting(run()) == 0


@pytest.mark.parametrize(
    ("tries", "retry_after", "least", "most"),
    [(1, None, 0.25, 0.5), (4, None, 2, 4), (10**6, None, 30, 60), (1, 1, 1, 1.25), (9, 100, 100, 102)],
)
def test_backoff_is_jittered_within_bounds(tries, retry_after, least, most):
    waits = {backoff(tries, retry_after) for _ in range(50)}
    assert len(waits) == 50 and least <= min(waits) and max(waits) <= most
