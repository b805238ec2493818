import threading

import pytest

from lux.models.local.batcher import Batcher, Job
from lux.models.local.chat import Prompt
from lux.models.local.runtime import Runtime
from lux.models.local.sampling import Sampling
from lux.models.local.source import find_source
from tests.support.tiny_llama import END


class Watched(Runtime):
    """The real runtime, held back until `gate` opens, with a record of what it holds."""

    def __init__(self, folder):
        super().__init__(folder, [END], workers=2)
        self.bytes_a_token = 1
        self.gate = threading.Event()
        self.batches, self.kept, self.most_kept, self.evictions = [], set(), 0, 0

    def generate(self, prompts, sampling, limit, **options):
        self.gate.wait()
        self.batches.append((len(prompts), len(prompts[0]) + limit))
        if options["keep_prefix"]:
            self.kept.add(prompts[0].prefix)
            self.most_kept = max(self.most_kept, len(self.kept))
        return super().generate(prompts, sampling, limit, **options)

    def forget_prefixes(self):
        self.kept.clear()
        self.evictions += 1
        super().forget_prefixes()


@pytest.fixture
def runtime(campaign):
    watched = Watched(find_source("model", campaign).prepare(print))
    yield watched
    watched.gate.set()


def job(prefix, case, limit=8, timeout=60):
    return Job(Prompt((prefix + 2,) * 10, (case + 2,) * (3 + case % 3)), Sampling(), limit, timeout)


def replies(batcher, jobs):
    for each in jobs:
        batcher.submit(each)
    batcher.runtime.gate.set()
    return [each.result.result() for each in jobs]


def test_a_reply_does_not_depend_on_its_batch(runtime):
    batcher = Batcher(runtime)
    together = replies(batcher, [job(n % 2, n) for n in range(40)])
    assert max(size for size, _ in runtime.batches) > 4
    assert together == [replies(batcher, [job(n % 2, n)])[0] for n in range(40)]
    assert len(set(map(tuple, together))) > 20


def test_interleaved_prefixes_are_evicted_without_thrashing(runtime):
    jobs = [job(prefix, case) for case in range(3) for prefix in range(30)]
    first = replies(Batcher(runtime, prefix_bytes=30), jobs)
    assert runtime.most_kept == 3
    assert 8 <= runtime.evictions <= 10
    assert first == replies(
        Batcher(runtime), [job(prefix, case) for case in range(3) for prefix in range(30)]
    )


def test_a_prefix_is_kept_only_when_it_comes_again(runtime):
    batcher = Batcher(runtime)
    replies(batcher, [job(n, 0) for n in range(30)])
    assert not runtime.kept
    replies(batcher, [job(7, 1)])
    assert runtime.kept == {job(7, 1).prompt.prefix}


def test_long_replies_leave_their_batch_and_come_out_whole(runtime):
    batcher = Batcher(runtime, batch_bytes=150)
    long = replies(batcher, [job(0, 3 * n, limit=100) for n in range(8)])
    shared = [size * tokens for size, tokens in runtime.batches if size > 1]
    assert shared and max(shared) <= 150
    assert [len(tokens) for tokens in long] == [100] * 8
    assert long[5] == replies(batcher, [job(0, 15, limit=100)])[0]


def test_a_job_cancelled_in_the_queue_never_runs(runtime):
    batcher = Batcher(runtime)
    jobs = [job(n, 0) for n in range(10)]
    for each in jobs:
        batcher.submit(each)
    for each in jobs[2:-1]:
        each.result.cancel()
    runtime.gate.set()
    assert [len(each.result.result()) for each in (*jobs[:2], jobs[-1])] == [8, 8, 8]
    assert len(runtime.batches) == 3


def test_the_timeout_leaves_out_the_wait_in_the_queue(runtime, monkeypatch):
    now = [0]
    monkeypatch.setattr("lux.models.local.batcher.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    batcher = Batcher(runtime)
    jobs = [job(n, 0, timeout=1) for n in range(3)]
    for each in jobs:
        batcher.submit(each)
    now[0] = 100
    runtime.gate.set()
    assert len(jobs[2].result.result()) == 8
