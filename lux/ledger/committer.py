"""Group commit: everything queued since the last sync shares the next one, off the event loop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from lux.core.errors import LuxError
from lux.ledger.journal import JournalFile
from lux.store.database import storage_error
from lux.store.folder import StateFolder
from lux.store.store import Batch, Store


class Committer:
    def __init__(
        self, state: StateFolder, store: Store, file: JournalFile, on_failure: Callable[[LuxError], None]
    ) -> None:
        self.failure: LuxError | None = None
        self._state = state
        self._store = store
        self._file = file
        self._on_failure = on_failure
        self._lines: list[bytes] = []
        self._waiters: list[asyncio.Future[None]] = []
        self._wanted = False
        self._task: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "lux-journal")

    def queue(self, line: bytes) -> None:
        self._lines.append(line)
        self.flush_soon()

    def flush_soon(self) -> None:
        self._wanted = True
        # After a failed write the file may end in a torn line, which only reopening repairs.
        if self._task is None and self.failure is None:
            self._task = asyncio.create_task(self._drain())

    async def sync(self) -> None:
        """Returns once all that is queued, in the store too, is on the disk."""
        if self.failure is None:
            self._waiters.append(waiter := asyncio.get_running_loop().create_future())
            self.flush_soon()
            await waiter
        if self.failure:
            raise self.failure

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._wanted and self.failure is None:
            self._wanted = False
            lines, waiters = b"".join(self._lines), self._waiters
            self._lines, self._waiters = [], []
            try:
                await loop.run_in_executor(self._thread, self._write, self._store.take_batch(), lines)
            except Exception as error:  # Whatever it is, those who wait must hear of it.
                self.failure = storage_error(error, self._state)
                self._on_failure(self.failure)
                waiters += self._waiters
            for waiter in waiters:
                if not waiter.done():
                    waiter.set_result(None)
        self._task = None

    def _write(self, batch: Batch, lines: bytes) -> None:
        # The store goes first, so that no record ever speaks of a result that is not there.
        self._store.commit(batch)
        if lines:
            self._file.append(lines)

    async def close(self) -> None:
        if self._task:
            await asyncio.shield(self._task)
        self._thread.shutdown()
        self._file.close()
