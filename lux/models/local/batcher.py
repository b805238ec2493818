"""Gathers waiting calls into batches, runs them on worker threads, and bounds their memory."""

from __future__ import annotations

import threading
import time
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from lux.models.local.chat import Prompt
from lux.models.local.runtime import Runtime, return_free_memory
from lux.models.local.sampling import Sampling

_LARGEST_BATCH = 8
# Each sequence in a batch has its own copy of the prefix's state, and the heap holds about twice that.
_BYTES_A_BATCH = 220 * 2**20
_BYTES_OF_PREFIXES = 200 * 2**20
_PREFIXES_REMEMBERED = 256


@dataclass(eq=False, slots=True)
class Job:
    """Cancelling `result` takes the job off the queue, or stops it at its next token."""

    prompt: Prompt
    sampling: Sampling
    limit: int
    timeout: float
    result: Future[list[int]] = field(default_factory=Future)
    expected: int = 16
    """How many tokens of reply to leave room for in a batch."""
    prefix: int = field(init=False)

    def __post_init__(self) -> None:
        self.prefix = hash(self.prompt.prefix)

    def goes_with(self, other: Job) -> bool:
        # With mixed lengths the runtime would read part of a prompt token by token, which rounds
        # differently: a reply would then depend on its neighbours.
        return (
            self.prefix == other.prefix
            and len(self.prompt.rest) == len(other.prompt.rest)
            and (self.sampling, self.limit) == (other.sampling, other.limit)
            and self.prompt.prefix == other.prompt.prefix
        )


class Batcher:
    """Its threads last only while there is work, so there is nothing to close."""

    def __init__(
        self, runtime: Runtime, batch_bytes: int = _BYTES_A_BATCH, prefix_bytes: int = _BYTES_OF_PREFIXES
    ) -> None:
        self.runtime = runtime
        self._batch_tokens = batch_bytes // runtime.bytes_a_token
        self._prefix_tokens = prefix_bytes // runtime.bytes_a_token
        self._changed = threading.Condition()
        self._waiting: list[Job] = []
        self._workers = 0
        self._running = 0
        self._kept: dict[int, int] = {}
        self._warming: set[int] = set()
        self._seen: deque[int] = deque(maxlen=_PREFIXES_REMEMBERED)

    def submit(self, job: Job) -> None:
        with self._changed:
            self._waiting.append(job)
            self._changed.notify()
            if self._workers < self.runtime.workers:
                threading.Thread(target=self._work, name="lux-local", daemon=False).start()
                self._workers += 1

    def _work(self) -> None:
        while batch := self._take():
            try:
                self._run(batch)
            except Exception as error:
                for job in batch:
                    _settle(job, error)
            finally:
                with self._changed:
                    self._running -= 1
                    self._warming.discard(batch[0].prefix)
                    self._changed.notify_all()

    def _take(self) -> list[Job]:
        """The next batch, or none if this worker should end."""
        with self._changed:
            while True:
                self._waiting = [job for job in self._waiting if not job.result.cancelled()]
                if not self._waiting or _exiting():
                    self._workers -= 1
                    return []
                if first := self._choose():
                    batch = self._fill(first)
                    self._waiting = [job for job in self._waiting if job not in batch]
                    self._running += 1
                    return batch
                self._changed.wait()

    def _choose(self) -> Job | None:
        """Use up the kept prefixes before making room for another. None means wait for a running batch."""
        ready = [job for job in self._waiting if job.prefix not in self._warming]
        job = next((job for job in ready if job.prefix in self._kept), ready[0] if ready else None)
        if job is None or job.prefix in self._kept or not job.prompt.prefix:
            return job
        if job.prefix not in self._seen and sum(other.prefix == job.prefix for other in ready) == 1:
            self._seen.append(job.prefix)  # Not worth keeping unless it comes again.
            return job
        if self._kept and sum(self._kept.values()) + len(job.prompt.prefix) > self._prefix_tokens:
            if self._running:
                return None
            self.runtime.forget_prefixes()
            self._kept.clear()
        self._kept[job.prefix] = len(job.prompt.prefix)
        self._warming.add(job.prefix)
        return job

    def _fill(self, first: Job) -> list[Job]:
        batch = [first]
        if first.prefix in self._warming:  # Other workers are waiting for the prefix.
            return batch
        size = min(
            _LARGEST_BATCH, self._batch_tokens // (len(first.prompt) + min(first.expected, first.limit))
        )
        for job in self._waiting:
            if (
                len(batch) < size
                and job is not first
                and job.expected == first.expected
                and job.goes_with(first)
            ):
                batch.append(job)
        return batch

    def _run(self, batch: list[Job]) -> None:
        first = batch[0]
        room = self._batch_tokens // len(batch) - len(first.prompt)
        limit = first.limit if len(batch) == 1 else min(first.limit, room)
        reads_prefix = first.prefix in self._warming or first.prefix not in self._kept
        started = time.monotonic()

        def should_stop(index: int) -> bool:
            if time.monotonic() - started > batch[index].timeout:
                _settle(batch[index], TimeoutError())
            return batch[index].result.done() or _exiting()

        replies = self.runtime.generate(
            [job.prompt for job in batch],
            first.sampling,
            limit,
            keep_prefix=first.prefix in self._kept,
            should_stop=should_stop,
        )
        if reads_prefix:
            return_free_memory()
        for job, tokens in zip(batch, replies, strict=True):
            if self.runtime.ended(tokens) or len(tokens) >= job.limit:
                _settle(job, tokens)
            elif not job.result.done() and not _exiting():
                job.expected *= 8  # It outgrew its share of the memory, and starts again in less company.
                self.submit(job)


def _settle(job: Job, outcome: list[int] | Exception) -> None:
    with suppress(InvalidStateError):  # Cancelled or timed out meanwhile.
        if isinstance(outcome, Exception):
            job.result.set_exception(outcome)
        else:
            job.result.set_result(outcome)


def _exiting() -> bool:
    return not threading.main_thread().is_alive()
