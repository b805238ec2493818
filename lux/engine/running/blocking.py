"""Run a session for a caller that cannot await, whether or not its thread has an event loop."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import TypeVar

from lux.engine.running.session import Brake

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
    with _interrupts_pull(brake):
        thread.start()
        while brake.pulls < 2 and not outcome.done():
            try:
                # Waking now and then lets this thread handle a signal that was delivered to another.
                wait([outcome], 0.1)
            except KeyboardInterrupt:  # From a handler of the caller's.
                brake.pull()
        if not wait([outcome], _LAST_WAIT).done:
            raise KeyboardInterrupt
        thread.join(0.5)
    return outcome.result()


@contextmanager
def _interrupts_pull(brake: Brake) -> Iterator[None]:
    """An exception could land between any two lines, and abandon calls that were about to settle."""
    on_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main else ()
    taken = [number for number in numbers if signal.getsignal(number) is signal.default_int_handler]
    try:
        for number in taken:
            signal.signal(number, lambda *_: brake.pull())
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.default_int_handler)
