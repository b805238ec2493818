"""Clears up after lux, however it dies. It runs as a script, with nothing but the standard library.

The first line of its input lists the processes that were there before it.
Each later line adds (`+ID`) or drops (`-ID`) a process group. The input closes when lux ends.
"""

import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

# A process can start another while the last is being killed.
_MOST_SWEEPS = 20
_FEW_IDS = 200


def process_ids() -> set[str]:
    """Empty where there is no /proc, as on macOS."""
    try:
        return set(os.listdir("/proc"))  # noqa: PTH208 (this script starts faster without pathlib)
    except OSError:
        return set()


def kill_group(leader: int) -> None:
    # macOS refuses to signal a group that holds only dead processes.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def ids_since(first: int) -> Iterable[str]:
    """Those given out after a process that began moments ago. Much cheaper than listing them all."""
    try:
        with open("/proc/loadavg", "rb", buffering=0) as load:  # noqa: PTH123
            last = int(load.read().split()[-1])
    except (OSError, ValueError, IndexError):
        return process_ids()
    return map(str, range(first + 1, last + 1)) if 0 <= last - first < _FEW_IDS else process_ids()


def kill_marked(mark: bytes, suspects: Callable[[], Iterable[str]]) -> None:
    """End the processes that left their group, but still carry the variable that lux gave their ancestor."""
    for _ in range(_MOST_SWEEPS):
        marked = [id for id in suspects() if id.isdigit() and _carries(id, mark)]
        if not marked:
            return
        for id in marked:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(int(id), signal.SIGKILL)


def _carries(id: str, mark: bytes) -> bool:
    try:
        with open(f"/proc/{id}/environ", "rb", buffering=0) as variables:  # noqa: PTH123
            return mark in variables.read()
    except OSError:
        return False


def _watch(variable: str, folder: str, older: str) -> None:
    for ignored in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ignored, signal.SIG_IGN)
    groups: set[int] = set()
    for line in sys.stdin:
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for leader in groups:
        kill_group(leader)
    kill_marked(f"{variable}=".encode(), lambda: process_ids().difference(older.split(",")))
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _watch(sys.argv[1], sys.argv[2], sys.stdin.readline().strip())
