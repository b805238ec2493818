"""Run a session for a caller that cannot await, whether or not its thread has an event loop."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from typing import TypeVar

from lux.engine.session import Brake

T = TypeVar("T")
# After a second interrupt, only a hook that blocks the loop can take longer than this.
_LAST_WAIT = 3


def run_blocking(work: Callable[[], Coroutine[object, object, T]], brake: Brake) -> T:
    """A `KeyboardInterrupt` pulls the brake, and the result then says `interrupted`."""
    outcome: Future[T] = Future()

    async def conduct() -> None:
        try:
            outcome.set_result(await work())
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=lambda: asyncio.run(conduct()), name="lux", daemon=True)
    thread.start()
    while not outcome.done():
        try:
            # Waking now and then lets this thread handle a signal that was delivered to another.
            wait([outcome], _LAST_WAIT if brake.pulls > 1 else 0.1)
        except KeyboardInterrupt:
            brake.pull()
            continue
        if brake.pulls > 1 and not outcome.done():
            raise KeyboardInterrupt
    thread.join(0.5)
    return outcome.result()
