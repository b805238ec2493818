"""Which parts of a reflective search pay: the search as it is, beside itself with one part added or removed.

    python -m benchmarks.reflective_parts [--seeds 30] [--calls 800]

Runs in memory, on the four presets with something to gain and on worlds drawn at random. It scores the
last accepted candidate, so the validation race plays no part.
"""

from __future__ import annotations

import argparse
import asyncio
import random
from dataclasses import replace
from statistics import fmean, stdev

from benchmarks.world import PRESETS, SEED_PROMPT, Config, World, unfence
from lux.core.replies import Message
from lux.search.frontiers import by_case
from lux.search.reflective.climb import Climb
from lux.search.reflective.trials import duel
from lux.spec.optimizer import ReflectiveSpec
from tests.support.workbench import MemoryBench, example, one_file

GAINFUL = ("easy", "noisy", "sparse", "harsh")
EVERY = 4
"""Rounds between uses of an added part."""


class NoTrimming(Climb):
    def pace(self, room):
        return replace(super().pace(room), trims=False)


class NoBar(Climb):
    def pace(self, room):
        return replace(super().pace(room), selectivity=0)


class Added(Climb):
    rounds = 0

    async def round(self, room):
        stop_reason = await super().round(room)
        self.rounds += 1
        if stop_reason is None and self.line and self.rounds % EVERY == 0:
            await self.extra(self.pace(room))
        return stop_reason

    def draw_from_frontier(self, candidates):
        coverage = by_case({candidate.id: self.tally.of(candidate) for candidate in candidates})
        members = [candidate for candidate in candidates if coverage.get(candidate.id)]
        weights = [coverage[member.id] for member in members]
        return random.Random(self.rounds).choices(members, weights)[0] if members else self.tally.parent

    async def try_rewrite(self, request, pace):
        reply = await self.bench.propose(f"extra-{self.rounds}", [Message("user", request)])
        child = self.bench.adopt(self.tally.parent.edited({"prompt.md": unfence(reply.text)}))
        if child.hash != self.tally.parent.hash and (await duel(self.tally, child, (), 1, pace)).won:
            self.accept(child)


class FrontierParents(Added):
    async def extra(self, pace):
        self.tally.succeed(self.draw_from_frontier(self.line))


class Merging(Added):
    async def extra(self, pace):
        parent = self.tally.parent
        other = self.draw_from_frontier([c for c in self.bench.candidates.values() if c is not parent])
        await self.try_rewrite(f"Merge:\n{parent.files['prompt.md']}\n{other.files['prompt.md']}", pace)


class Shortening(Added):
    async def extra(self, pace):
        await self.try_rewrite(f"Shorten:\n{self.tally.parent.files['prompt.md']}", pace)


PARTS = {
    "Without trimming": NoTrimming,
    "Without the adaptive bar": NoBar,
    "With parents from the by-case frontier": FrontierParents,
    "With merging of two frontier members": Merging,
    "With requests to shorten the prompt": Shortening,
}


def random_world(seed: int) -> Config:
    choose = random.Random(f"world {seed}").choice
    return Config(
        rules=choose([8, 12, 20, 40]),
        noise=choose([0.05, 0.15, 0.3, 0.6]),
        attention=choose([1, 2, 4, 8]),
        learn=choose([0.15, 0.3, 0.5, 0.8]),
        harm=choose([0.05, 0.15, 0.3, 0.5]),
        drop=choose([0, 0.03, 0.06]),
    )


async def true_score(search: type[Climb], world: World, calls: int) -> float:
    def grade(candidate, case):
        result = world.run(candidate.files["prompt.md"], case.id)
        return result.score, result.feedback

    def reflect(messages):
        return world.reflect("\n".join(message.content for message in messages))

    train = [example(case) for case in world.cases("train", 100)]
    bench = MemoryBench(one_file(SEED_PROMPT), train, grade, reflect, budget=calls, validation_size=0)
    found = await search(bench, ReflectiveSpec(), bench.subject.baseline).run()
    return 100 * world.true_score(found.shortlist[0].files["prompt.md"] if found.shortlist else SEED_PROMPT)


async def compare(seeds: int, calls: int) -> None:
    worlds = [(PRESETS[name], seed) for name in GAINFUL for seed in range(seeds)]
    worlds += [(random_world(seed), seed) for seed in range(seeds)]

    async def scores(search: type[Climb]) -> list[float]:
        return [await true_score(search, World(config, seed), calls) for config, seed in worlds]

    def by_kind(values: list[float], form: str) -> str:
        return " | ".join(format(fmean(values[at : at + seeds]), form) for at in range(0, len(values), seeds))

    usual = await scores(Climb)
    print(f"| | {' | '.join(GAINFUL)} | random | Mean |\n|{' --- |' * 7}")
    print(f"| The search | {by_kind(usual, '.1f')} | {fmean(usual):.1f} |", flush=True)
    for name, search in PARTS.items():
        leads = [a - b for a, b in zip(await scores(search), usual, strict=True)]
        error = stdev(leads) / len(leads) ** 0.5
        print(f"| {name} | {by_kind(leads, '+.1f')} | {fmean(leads):+.1f} ± {error:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--calls", type=int, default=800, help="task calls for the search alone")
    options = parser.parse_args()
    asyncio.run(compare(options.seeds, options.calls))
