"""Validation calls that racing saves, and the true score that it gives up, against scoring everything.

Regret is the best true score minus the true score of the candidate that ranks first.
"""

from __future__ import annotations

import argparse
import asyncio
from dataclasses import dataclass

import numpy as np

from benchmarks.simulated import Evaluator, candidate_names, pass_fail
from lux.search.metrics import Rules
from lux.search.racing import race
from lux.search.ranking import rank

FIELDS = {"spread": (0.30, 0.80), "close": (0.55, 0.65)}


@dataclass(frozen=True)
class Cell:
    saved: float
    regret: float
    exhaustive_regret: float
    error: float
    """The standard error of the difference in regret."""


async def measure(field: str, candidates: int, cases: int, campaigns: int, seed: int = 0) -> Cell:
    random = np.random.default_rng([seed, candidates, list(FIELDS).index(field)])
    names, rules = candidate_names(candidates), Rules()
    levels = np.linspace(*FIELDS[field], candidates)
    rows = []
    for _ in range(campaigns):
        # The baseline is in the middle. The others are shuffled, so that a tie by name favours nobody.
        rates = np.append(levels[candidates // 2], random.permutation(np.delete(levels, candidates // 2)))
        scores = pass_fail(random, rates, cases)
        evaluator = Evaluator(dict(zip(names, scores, strict=True)))
        first = rank(await race(names, cases, evaluator, rules), cases, rules)[0].candidate
        # Among equal totals `argmax` takes the first, as ranking does.
        exhaustive = scores.sum(axis=(1, 2, 3)).argmax()
        regrets = rates.max() - rates[[names.index(first), exhaustive]]
        rows.append((1 - evaluator.calls / scores.size, *regrets))
    table = np.array(rows)
    return Cell(*table.mean(axis=0), (table[:, 1] - table[:, 2]).std() / campaigns**0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=1000)
    parser.add_argument("--cases", type=int, default=200)
    options = parser.parse_args()
    print(f"{options.campaigns} campaigns a row, {options.cases} validation cases; regret in points")
    print("candidates  calls saved  regret  exhaustive  difference")
    for candidates in (8, 32):
        for field in FIELDS:
            cell = asyncio.run(measure(field, candidates, options.cases, options.campaigns))
            print(
                f"{candidates:>3} {field:<6}  {cell.saved:>11.1%}  {cell.regret * 100:>6.2f}  "
                f"{cell.exhaustive_regret * 100:>10.2f}  "
                f"{(cell.regret - cell.exhaustive_regret) * 100:+.2f} ± {cell.error * 100:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
