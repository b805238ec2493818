"""The search against the plain alternative: try random sets, and keep the best."""

import asyncio
import random
from statistics import fmean

from lux.search.demos.demo import Demo, showing
from lux.search.demos.optimizer import DemosOptimizer
from lux.spec.optimizer import DemosSpec
from tests.support.few_shot import MemoryBench, labelled_cases, learner

CALLS = 600


async def accuracy(candidate, cases):
    return fmean([await learner(candidate, example) == example.expected for example in cases])


async def scores(seed):
    train, validation, test = (labelled_cases(n, seed=3 * seed + i) for i, n in enumerate((120, 60, 240)))
    bench = MemoryBench(train, calls=CALLS, seed=seed, validation_size=0)
    found = await DemosOptimizer(DemosSpec()).search(bench, bench.subject.baseline)
    rng = random.Random(seed)
    demos = [Demo.of(example.prompt, example.expected) for example in train]
    sets = [
        showing(tuple(rng.sample(demos, 12)), bench.subject.baseline, bench.subject)
        for _ in range(CALLS // len(validation))
    ]
    validated = [await accuracy(one, validation) for one in sets]
    best_random = sets[validated.index(max(validated))]
    first = next(iter(bench.adopted.values()))
    return [await accuracy(one, test) for one in (found.shortlist[0], first, best_random)]


def test_it_beats_the_best_of_random_sets_given_the_same_calls():
    found, first, best_random = map(
        fmean, zip(*(asyncio.run(scores(seed)) for seed in range(8)), strict=True)
    )
    assert found > best_random + 0.05
    assert found > first + 0.02
