"""`on_unit=`: the caller's function, called as each unit ends."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from typing import TypeVar

from lux.core.errors import InputError
from lux.engine.results import UnitResult
from lux.engine.running.observer import Observer, Progress
from lux.engine.running.session import Brake, Opening

T = TypeVar("T")
OnUnit = Callable[[UnitResult], object]


class UnitCallback(Observer):
    """If the function raises, the run stops as after Ctrl-C, so that the calls in flight still settle."""

    wants_units = True

    def __init__(self, function: OnUnit, observer: Observer, brake: Brake) -> None:
        if not callable(function):
            raise InputError(f"`on_unit` is a function that takes a unit, not {type(function).__name__}.")
        self._function, self._observer, self._brake = function, observer, brake
        self._tasks: set[asyncio.Task[None]] = set()
        self._error: Exception | None = None

    def notice(self, message: str) -> None:
        self._observer.notice(message)

    def progress(self, progress: Progress) -> None:
        self._observer.progress(progress)

    def unit(self, result: UnitResult) -> None:
        if self._observer.wants_units:
            self._observer.unit(result)
        if self._error:
            return
        try:
            if inspect.isawaitable(returned := self._function(result)):
                self._tasks.add(task := asyncio.create_task(self._wait_for(returned)))
                task.add_done_callback(self._tasks.discard)
        except Exception as error:
            self._fail(error)

    async def _wait_for(self, returned: Awaitable[object]) -> None:
        try:
            await returned
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if self._error is None:
            self._error = error
            if not self._brake.pulls:
                self._brake.pull()

    async def finish(self) -> None:
        await asyncio.gather(*self._tasks)
        if self._error:
            raise self._error


async def with_callbacks(opening: Opening, work: Awaitable[T]) -> T:
    """The result of `work`, once every call of `on_unit` has ended."""
    result = await work
    if isinstance(observer := opening.rig.notify.observer, UnitCallback):
        await observer.finish()
    return result
