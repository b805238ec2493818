"""Locks that the operating system takes back from a dead owner."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from lux.core.errors import RunBusy
from lux.store.folder import RunFolder, StateFolder


@contextmanager
def hold_run(run: RunFolder, wait: float = 0.5) -> Iterator[None]:
    """The short wait outlasts another process's `is_live`."""
    lock = FileLock(run.lock, thread_local=False)
    try:
        lock.acquire(timeout=wait)
    except Timeout:
        raise RunBusy(f"Run {run.id} is held by a live process. Wait for it, or stop it first.") from None
    try:
        yield
    finally:
        lock.release()


def is_live(run: RunFolder) -> bool:
    if not run.lock.exists():
        return False
    try:
        with hold_run(run, wait=0.05):
            return False
    except RunBusy:
        return True
    except OSError:  # A read-only copy has no writer.
        return False


def hold_store(state: StateFolder) -> FileLock:
    return FileLock(state.store_lock)
