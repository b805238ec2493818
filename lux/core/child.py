"""A program that lux has started. Neither it nor its descendants outlive lux."""

from __future__ import annotations

import asyncio
import atexit
import itertools
import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from lux.core import warden
from lux.core.pipes import Pipes

MAX_STREAM_BYTES = 128_000_000
LOG_BYTES = 16_000
# How long to wait for the last output, when a process that could not be ended still holds the pipe.
_DRAIN_SECONDS = 1
_SETTLE_SECONDS = 0.1
# Process ids do not come round again this soon.
_NO_ID_REUSE_SECONDS = 1


class Flood(Exception):
    """The program wrote more than lux will read, and was stopped."""

    def __init__(self, limit: int) -> None:
        super().__init__(f"It wrote over {limit:,} bytes of output, and was stopped.")


class _Warden:
    """One for the whole of lux, so that a unit pays for no process but its own."""

    def __init__(self) -> None:
        self.variable = f"LUX_OWNER_{secrets.token_hex(8).upper()}"
        self.folder = Path(tempfile.mkdtemp(prefix="lux-")).resolve()
        self.numbers = itertools.count()
        self.owner = os.getpid()
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", warden.__file__, self.variable, self.folder],
            bufsize=0,
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.tell(",".join(warden.process_ids()))
        atexit.register(self._dismiss)

    def tell(self, line: str) -> None:
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):
            self.process.stdin.write(f"{line}\n".encode())

    def _dismiss(self) -> None:
        if self.owner == os.getpid():
            with suppress(subprocess.TimeoutExpired):
                self.process.communicate(timeout=_DRAIN_SECONDS)


_wardens: list[_Warden] = []
_hiring = threading.Lock()


def _warden() -> _Warden:
    with _hiring:
        if not _wardens or _wardens[-1].owner != os.getpid() or _wardens[-1].process.poll() is not None:
            _wardens.append(_Warden())
        return _wardens[-1]


def scratch_folder() -> Path:
    """A new private folder, which is removed when lux ends if not before."""
    (parent := _warden().folder).mkdir(mode=0o700, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="", dir=parent))


class Child:
    """Its exit is told apart from the end of its output, which its own children can hold open."""

    def __init__(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], *, lingers: bool = False
    ) -> None:
        """Raises `OSError`. With `lingers`, all output is log, and its children live until `end`."""
        self._lingers = lingers
        self._warden = _warden()
        self._number = str(next(self._warden.numbers))
        self._began = time.monotonic()
        self._stdout, self._stderr = bytearray(), bytearray()
        self._received = 0
        self._exited = self._killed = False
        self._has_group = True
        self._changed = asyncio.Event()
        self._giving_up: asyncio.TimerHandle | None = None
        self._process = subprocess.Popen(
            argv,
            bufsize=0,
            cwd=cwd,
            env={**env, self._warden.variable: self._number},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if lingers else subprocess.PIPE,
            start_new_session=True,
        )
        self._warden.tell(f"+{self._process.pid}")
        self._pipes = Pipes(self._process, self._on_output, self._on_exit)

    @property
    def log(self) -> str:
        """The end of its stderr."""
        return self._stderr.decode(errors="replace")

    def write(self, data: bytes) -> None:
        self._pipes.write(data)

    def close_input(self) -> None:
        self._pipes.close_input()

    async def lines(self) -> AsyncIterator[str]:
        """Its stdout, until it has exited. Raises `Flood`."""
        searched = 0
        while True:
            self._check_flood()
            if (end := self._stdout.rfind(b"\n", searched)) >= 0:
                whole = self._stdout[:end].decode(errors="replace")
                del self._stdout[: end + 1]
                searched = 0
                for line in whole.split("\n"):
                    yield line
            elif self._over:
                break
            else:
                searched = len(self._stdout)
                await self._change()
        if rest := self._stdout.decode(errors="replace"):
            self._stdout.clear()
            yield rest

    async def output(self, limit: int) -> str:
        """All of its stdout, once it has exited. Raises `Flood`."""
        while True:
            self._check_flood()
            if len(self._stdout) > limit:
                raise Flood(limit)
            if self._over:
                return self._stdout.decode(errors="replace")
            await self._change()

    async def wait(self) -> int:
        """Its exit code, which is negative if a signal ended it."""
        while not (self._over or (self._exited and self._lingers)):
            await self._change()
        return self._process.returncode

    async def finish(self, timeout: float | None) -> int | None:
        """Its exit code, with no more input. None if it ran out of time, and was ended."""
        self.close_input()
        try:
            async with asyncio.timeout(timeout):
                code = await self.wait()
        except TimeoutError:
            await self.end()
            return None
        # An exit can leave its pipes open, with its last output still on the way.
        with suppress(TimeoutError):
            async with asyncio.timeout(_SETTLE_SECONDS):
                while not self._over:
                    await self._change()
        return code

    async def end(self) -> None:
        """Kill it and all that it started."""
        self._kill()
        try:
            while not self._over:
                await self._change()
        finally:
            if self._giving_up:
                self._giving_up.cancel()
            self._pipes.close()

    @property
    def ended(self) -> bool:
        """Whether `end` has nothing left to do."""
        return self._pipes.closed

    @property
    def _over(self) -> bool:
        return self._exited and not self._pipes.open

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def _check_flood(self) -> None:
        if self._received > MAX_STREAM_BYTES:
            raise Flood(MAX_STREAM_BYTES)

    def _kill(self) -> None:
        if self._killed:
            return
        self._killed = True
        leader = self._process.pid
        if self._has_group:
            warden.kill_group(leader)
        recent = time.monotonic() - self._began < _NO_ID_REUSE_SECONDS
        suspects = partial(warden.ids_since, leader) if recent else warden.process_ids
        warden.kill_marked(f"{self._warden.variable}={self._number}\0".encode(), suspects)
        self._forget_group()
        self._giving_up = asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self._pipes.close_outputs)

    def _forget_group(self) -> None:
        """Once the group is empty, its id may be given to a stranger."""
        if self._has_group:
            self._has_group = False
            self._warden.tell(f"-{self._process.pid}")

    def _on_output(self, fd: int, data: bytes) -> None:
        self._received += len(data)
        if self._received > MAX_STREAM_BYTES:
            self._kill()
        elif fd == 1 and not self._lingers:
            self._stdout += data
        else:
            self._stderr += data
            del self._stderr[:-LOG_BYTES]
        self._changed.set()

    def _on_exit(self) -> None:
        self._exited = True
        if not self._lingers:
            self._kill()
        else:
            try:
                os.killpg(self._process.pid, 0)
            except OSError:
                self._forget_group()
        self._changed.set()
