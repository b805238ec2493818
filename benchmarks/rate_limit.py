"""How near a rate limit the shared slow-down stays, beside each call backing off alone.

    python -m benchmarks.rate_limit

Fast limits are met over loopback HTTP, in real time. Slow ones, like those of hosted models, are
simulated on a clock that skips the waits.
"""

import asyncio
import time
from pathlib import Path

from lux.core.replies import Message
from lux.models.openai import OpenAIProvider
from lux.models.provider import Refused, Setting
from lux.models.throttle import Throttle
from lux.spec.model import ModelSpec
from tests.support.limits import Bucket, Result, Slots, Window, simulate, work
from tests.support.server import BillingServer, Response

CALLS = 1500
CONCURRENCY = 64


def over_http(throttle, limit, *, latency, calls, concurrency):
    def answer(request):
        return "ok" if limit.take(time.monotonic(), server.in_flight - 1) else Response(status=429)

    async def run():
        provider = OpenAIProvider(ModelSpec.model_validate(server.model()), Setting(Path(), print))

        async def attempt():
            try:
                await provider.complete([Message("user", "Hello")])
            except Refused as refusal:
                return "throttled", refusal.retry_after
            return "ok", None

        try:
            return await work(throttle, attempt, calls, concurrency)
        finally:
            await provider.close()

    with BillingServer(answer, delay=latency) as server:
        seconds, refused = asyncio.run(run())
    return Result(limit.shortest_time(calls, latency) / seconds, refused / (calls + refused))


LIMITS = [
    ("100 a second, bursts of 20", over_http, lambda: Bucket(100, 20), 0.05),
    ("100 in each second", over_http, lambda: Window(100, 1), 0.05),
    ("8 at a time", over_http, lambda: Slots(8), 0.08),
    ("8 a second, bursts of 8", simulate, lambda: Bucket(8, 8), 3),
    ("100 in each minute", simulate, lambda: Window(100, 60), 2),
    ("10 at a time", simulate, lambda: Slots(10), 2),
    ("20 a second, no bursts", simulate, lambda: Bucket(20, 1), 0.5),
]


def main():
    print(f"{CALLS} calls at concurrency {CONCURRENCY}; the server sends no Retry-After.\n")
    print("| Limit | Reply time | Clock | Share of the limit | 429s | Backoff alone: share | 429s |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, measure, limit, latency in LIMITS:
        cells = [name, f"{latency} s", "real" if measure is over_http else "simulated"]
        for throttle in (Throttle(), None):
            result = measure(throttle, limit(), latency=latency, calls=CALLS, concurrency=CONCURRENCY)
            cells += [f"{result.share_of_limit:.0%}", f"{result.share_refused:.0%}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
