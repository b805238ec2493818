"""Run blocking functions on daemon threads, so that one that hangs holds up neither others nor the exit."""

from __future__ import annotations

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]

_idle: list[_Inbox] = []
os.register_at_fork(after_in_child=_idle.clear)


async def on_thread(function: Callable[[], T]) -> T:
    """Takes an idle thread, or starts one. Cancelling abandons the function, which runs on."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name="lux-worker", daemon=True).start()
    context = contextvars.copy_context()
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    inbox.put((lambda: context.run(function), future))
    return await asyncio.wrap_future(future)


def _serve(inbox: _Inbox) -> None:
    while True:
        _run(inbox, *inbox.get())


def _run(inbox: _Inbox, function: Callable[[], T], future: Future[T]) -> None:
    # The thread is idle before the caller hears, so that the caller's next call finds it.
    try:
        result = function()
    except BaseException as error:
        _idle.append(inbox)
        future.set_exception(error)
    else:
        _idle.append(inbox)
        future.set_result(result)
