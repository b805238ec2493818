"""Seconds a case for provider `local`, beside the same runtime used one case at a time.

python -m benchmarks.local_speed CASES.csv    (columns: text, expected)
"""

from __future__ import annotations

import argparse
import asyncio
import csv
import os
import random
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from lux.core.errors import InputError
from lux.core.replies import Message
from lux.models.local.chat import Chat, Prompt
from lux.models.local.cores import usable_cores
from lux.models.local.provider import LocalProvider
from lux.models.local.runtime import Runtime
from lux.models.local.sampling import Sampling
from lux.models.local.source import find_source
from lux.models.provider import Setting
from lux.spec.model import ModelSpec

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
EXAMPLES = 12
OUTPUT_TOKENS = 16

Chats = Sequence[Sequence[Message]]


@dataclass(frozen=True)
class Timing:
    """`wall` and `cpu` are seconds a case."""

    wall: float
    cpu: float
    replies: tuple[str, ...]


@dataclass(frozen=True)
class Speed:
    provider: Timing
    plain: Timing
    """The first few of the cases, one at a time, each read from its first token."""
    alone: tuple[str, ...]
    """The provider's replies to those few when nothing shares their batch."""
    load: float

    @property
    def wall_ratio(self) -> float:
        return self.plain.wall / self.provider.wall

    @property
    def cpu_ratio(self) -> float:
        return self.plain.cpu / self.provider.cpu

    def __str__(self) -> str:
        lines = [f"{'Seconds a case':<32}{'wall':>8}{'CPU':>8}{'cases':>7}"]
        for label, timing in ("One at a time, no cached prefix", self.plain), ("Provider", self.provider):
            lines.append(f"{label:<32}{timing.wall:8.2f}{timing.cpu:8.2f}{len(timing.replies):7}")
        lines.append(f"{'Times faster':<32}{self.wall_ratio:8.1f}{self.cpu_ratio:8.1f}")
        for label, replies in ("sent alone", self.alone), ("with no cached prefix", self.plain.replies):
            same = sum(a == b for a, b in zip(replies, self.provider.replies, strict=False))
            lines.append(f"Same reply {label}: {same} of {len(replies)}")
        return "\n".join([*lines, f"Load average {self.load:.1f} on {usable_cores()} cores"])


def measure(
    path: Path, model: str = MODEL, cases: int = 100, plain_cases: int = 20, plain_threads: int | None = None
) -> Speed:
    """Neither side's time includes loading the weights; the provider's includes reading the prefix.

    The plain side has every core, unless `plain_threads` says otherwise.
    """
    chats = _chats(path, cases)
    provider, alone = _through_provider(model, chats, chats[:plain_cases])
    plain = _one_at_a_time(model, chats[:plain_cases], plain_threads or usable_cores())
    return Speed(provider, plain, alone, os.getloadavg()[0])


def _chats(path: Path, cases: int) -> Chats:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [(row.get("text"), row.get("expected")) for row in csv.DictReader(file)]
    if len(rows) <= EXAMPLES or not all(text and label for text, label in rows):
        raise InputError(f"`{path}` needs more than {EXAMPLES} rows, each with `text` and `expected`.")
    random.Random(0).shuffle(rows)
    by_label = defaultdict(list)
    for row in rows:
        by_label[row[1]].append(row)
    examples = [row for turn in zip_longest(*by_label.values()) for row in turn if row][:EXAMPLES]
    prefix = [Message("system", f"Reply with the message's label, one of: {', '.join(sorted(by_label))}.")]
    for text, label in examples:
        prefix += [Message("user", text), Message("assistant", label)]
    return [[*prefix, Message("user", row[0])] for row in rows if row not in examples][:cases]


def _through_provider(model: str, chats: Chats, few: Chats) -> tuple[Timing, tuple[str, ...]]:
    spec = ModelSpec(provider="local", name=model, max_output_tokens=OUTPUT_TOKENS)
    provider = LocalProvider(spec, Setting(Path.cwd(), _tell))
    provider.check()

    async def ask(some: Chats, at_once: int) -> list[str]:
        slots = asyncio.Semaphore(at_once)

        async def one(chat: Sequence[Message]) -> str:
            async with slots:
                return (await provider.complete(chat)).text

        return await asyncio.gather(*map(one, some))

    asyncio.run(ask([[Message("user", "Hello")]], 1))
    timing = _timed(lambda: asyncio.run(ask(chats, provider.wanted_concurrency)))
    alone = tuple(asyncio.run(ask(few, 1)))
    asyncio.run(provider.close())
    return timing, alone


def _one_at_a_time(model: str, chats: Chats, threads: int) -> Timing:
    folder = find_source(model, Path.cwd()).prepare(_tell)
    chat = Chat(folder, model)
    runtime = Runtime(folder, chat.end_tokens, workers=1, threads=threads)

    def ask(messages: Sequence[Message]) -> str:
        prompt = chat.prompt(messages)
        whole = Prompt((), prompt.prefix + prompt.rest)
        [tokens] = runtime.generate(
            [whole], Sampling(), OUTPUT_TOKENS, keep_prefix=False, should_stop=lambda _: False
        )
        return chat.text(tokens)

    ask([Message("user", "Hello")])
    return _timed(lambda: [ask(messages) for messages in chats])


def _timed(work: Callable[[], list[str]]) -> Timing:
    wall, cpu = time.perf_counter(), time.process_time()
    replies = tuple(work())
    return Timing(
        (time.perf_counter() - wall) / len(replies), (time.process_time() - cpu) / len(replies), replies
    )


def _tell(text: str) -> None:
    print(text, file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--plain-cases", type=int, default=20)
    parser.add_argument("--plain-threads", type=int, help="default: every core; use 1 on a busy machine")
    options = parser.parse_args()
    if min(options.cases, options.plain_cases) < 1:
        parser.error("--cases and --plain-cases are 1 or more.")
    try:
        print(measure(**vars(options)))
    except (InputError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
