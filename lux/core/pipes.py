"""A program's pipes and its exit, watched by the event loop.

asyncio's own subprocesses cost a thread and many turns of the loop each, which shows with quick agents.
"""

from __future__ import annotations

import asyncio
import os
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO

from lux.core.threads import on_thread

_READ_BYTES = 65_536
_REAP_SECONDS = 1


class Pipes:
    def __init__(
        self,
        process: subprocess.Popen[bytes],
        received: Callable[[int, bytes], None],
        exited: Callable[[], None],
    ) -> None:
        """`received` is given 1 for stdout or 2 for stderr, and the data, which is empty at the end."""
        assert process.stdin is not None
        self._loop = asyncio.get_running_loop()
        self._process, self._received, self._exited = process, received, exited
        self._input, self._unsent = process.stdin, bytearray()
        self.closed = self._input_ends = self._input_is_full = False
        self._outputs = {n: pipe for n, pipe in ((1, process.stdout), (2, process.stderr)) if pipe}
        os.set_blocking(self._input.fileno(), False)
        for number, pipe in self._outputs.items():
            self._loop.add_reader(pipe.fileno(), self._read, number, pipe)
        self._stop_watching: Callable[[], object] | None = self._watch_exit()

    @property
    def open(self) -> bool:
        """Whether more output may come."""
        return bool(self._outputs)

    def write(self, data: bytes) -> None:
        if not self._input_ends:
            self._unsent += data
            self._send()

    def close_input(self) -> None:
        """Once all that was written has been sent."""
        if not self._input_ends:
            self._input_ends = True
            self._send()

    def close_outputs(self) -> None:
        for number in list(self._outputs):
            self._close_output(number)

    def close(self) -> None:
        """For a program that has exited, or been killed."""
        self._unsent.clear()
        self.closed = self._input_ends = True
        if not self._input.closed:
            self._send()
        self.close_outputs()
        self._reap()

    def _watch_exit(self) -> Callable[[], object]:
        """Returns what stops the watch."""
        with suppress(OSError):  # An old Linux has no such handles.
            if open_handle := getattr(os, "pidfd_open", None):
                self._loop.add_reader(handle := open_handle(self._process.pid), self._reap)
                return partial(self._close_handle, handle)
        waiting = self._loop.create_task(on_thread(self._process.wait))
        waiting.add_done_callback(lambda _: None if waiting.cancelled() else self._reap())
        return waiting.cancel

    def _close_handle(self, handle: int) -> None:
        self._loop.remove_reader(handle)
        os.close(handle)

    def _reap(self) -> None:
        if stop := self._stop_watching:
            self._stop_watching = None
            stop()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_REAP_SECONDS)
            self._exited()

    def _send(self) -> None:
        pipe = self._input.fileno()
        try:
            if self._unsent:
                del self._unsent[: os.write(pipe, self._unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._unsent.clear()
        if self._unsent and not self._input_is_full:
            self._loop.add_writer(pipe, self._send)
        elif self._input_is_full and not self._unsent:
            self._loop.remove_writer(pipe)
        self._input_is_full = bool(self._unsent)
        if self._input_ends and not self._unsent:
            self._input.close()

    def _read(self, number: int, pipe: IO[bytes]) -> None:
        if data := os.read(pipe.fileno(), _READ_BYTES):
            self._received(number, data)
        else:
            self._close_output(number)

    def _close_output(self, number: int) -> None:
        pipe = self._outputs.pop(number)
        self._loop.remove_reader(pipe.fileno())
        pipe.close()
        self._received(number, b"")
