"""The one way in which lux runs another program. Nothing that it starts outlives the call."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

MAX_OUTPUT_BYTES = 64_000
# How long to wait for the last output, when a process that left the group still holds the pipe.
_DRAIN_SECONDS = 1

# Leads the command's process group, and kills it when its input closes, as it does however lux dies.
# It is told the command's id, because some programs, such as `timeout`, start a group of their own.
_WATCHDOG = """
trap '' HUP INT TERM TSTP TTIN TTOU
read command && { read never; kill -s KILL -- "-$command" "$command"; }
kill -s KILL 0
"""


@dataclass(frozen=True, slots=True)
class Finished:
    code: int | None
    """None if it ran out of time; negative if a signal ended it."""
    output: str
    """The end of stdout and stderr together."""
    timed_out: bool


async def run_command(
    argv: Sequence[str],
    cwd: str | os.PathLike[str],
    *,
    timeout: float | None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> Finished:
    """`env` is the whole environment; None inherits lux's. A program that cannot start raises `OSError`."""
    with _start_watchdog() as watchdog:
        transport, command = await asyncio.get_running_loop().subprocess_exec(
            _Command,
            *argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=watchdog.pid,
        )
        try:
            with suppress(BrokenPipeError):
                assert watchdog.stdin is not None
                watchdog.stdin.write(b"%d\n" % transport.get_pid())
            feed = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
            feed.write(stdin)
            feed.close()
            in_time, _ = await asyncio.wait([command.exited], timeout=timeout)
        finally:
            await _end(transport, command, watchdog.pid)
    code = transport.get_returncode() if in_time else None
    return Finished(code, command.output.decode(errors="replace"), timed_out=not in_time)


def _start_watchdog() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG],
        bufsize=0,
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )


async def _end(transport: asyncio.SubprocessTransport, command: _Command, group: int) -> None:
    for leader in (transport.get_pid(), group):
        # macOS refuses to signal a group that holds only dead processes.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
    try:
        await asyncio.wait([command.exited, command.drained], timeout=_DRAIN_SECONDS)
    finally:
        transport.close()


class _Command(asyncio.SubprocessProtocol):
    """Tells the command's exit apart from the end of its output, which its children can hold open."""

    def __init__(self) -> None:
        self.output = bytearray()
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.output += data
        del self.output[:-MAX_OUTPUT_BYTES]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.drained.set_result(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)
