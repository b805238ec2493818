"""The one way in which lux runs another program. Nothing that it starts outlives the call."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from lux.core.threads import on_thread

MAX_OUTPUT_BYTES = 64_000
_LARGEST_PIPE = 2**20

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
    loop = asyncio.get_running_loop()
    output = bytearray()
    # asyncio's own subprocesses wait for the pipes to close, which a grandchild can put off for ever.
    with _watchdog() as watchdog, _start(argv, cwd, env, stdin, watchdog.pid) as command:
        assert watchdog.stdin is not None and command.stdout is not None
        pipe = command.stdout.fileno()
        try:
            with suppress(BrokenPipeError):
                watchdog.stdin.write(b"%d\n" % command.pid)
            os.set_blocking(pipe, False)
            loop.add_reader(pipe, lambda: _read(pipe, output) or loop.remove_reader(pipe))
            code = await asyncio.wait_for(on_thread(command.wait), timeout)
        except TimeoutError:
            code = None
        finally:
            _kill_groups(command.pid, watchdog.pid)
            loop.remove_reader(pipe)
        _read(pipe, output)
    return Finished(code, output.decode(errors="replace"), timed_out=code is None)


def _watchdog() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG],
        bufsize=0,
        env={},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    )


def _start(
    argv: Sequence[str], cwd: str | os.PathLike[str], env: Mapping[str, str] | None, stdin: bytes, group: int
) -> subprocess.Popen[bytes]:
    # A file with no name, so that a command that never reads its input blocks nothing.
    with tempfile.TemporaryFile() as feed:
        feed.write(stdin)
        feed.seek(0)
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=feed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=group,
        )


def _read(pipe: int, output: bytearray) -> bool:
    """Add what the pipe holds to the end of `output`. False once the pipe has closed."""
    try:
        data = os.read(pipe, _LARGEST_PIPE)
    except BlockingIOError:
        return True
    output += data
    del output[:-MAX_OUTPUT_BYTES]
    return bool(data)


def _kill_groups(*leaders: int) -> None:
    for leader in leaders:
        # macOS refuses to signal a group that holds only dead processes.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)
