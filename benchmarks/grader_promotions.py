"""How often the gate promotes a judge's rubric that is no better, by metric and number of test cases.

    python -m benchmarks.grader_promotions [--trials N]

Each world draws labels and two judges' verdicts, and hands them to the real gate at its default 95%.
"""

import argparse

import numpy as np

from lux.grading.agreement import Ruling, compare
from lux.search.gate import judge
from lux.search.metrics import Rules
from lux.search.outcome import Outcome
from lux.search.scorecard import Scorecard
from lux.spec.objectives import Promotion

METRICS = ("grader.kappa", "grader.precision", "grader.f1")
SIZES = (20, 50, 150)
# The share of good outputs, each judge's chance of being right, and how often they share a case's difficulty.
WORLDS = {
    "equal, balanced labels": (0.5, 0.8, 0.8, 0.5),
    "equal, 85% labelled pass": (0.85, 0.8, 0.8, 0.5),
    "equal, 15% labelled pass": (0.15, 0.8, 0.8, 0.5),
    "better: 90% right against 75%": (0.5, 0.75, 0.9, 0.5),
}
MARKS = {
    (good, right): compare(Ruling(float(good == right), 0.5, False, ""), good, None)
    for good in (True, False)
    for right in (True, False)
}


def card(name, good, right):
    marks = [MARKS[pair] for pair in zip(good.tolist(), right.tolist(), strict=True)]
    outcomes = [
        Outcome(
            "judge", str(n), str(n), 1, "passed" if mark.passed else "failed", mark.score, "b", mark.metrics
        )
        for n, mark in enumerate(marks)
    ]
    return Scorecard(name, 100, outcomes)


def promotions(world, size, trials):
    """The share of trials promoted, by metric."""
    share, before, after, shared = world
    random, wins = np.random.default_rng(size), np.zeros(len(METRICS))
    for trial in range(trials):
        good = random.random(size) < share
        difficulty = np.where(
            random.random((2, size)) < shared, random.random(size), random.random((2, size))
        )
        baseline, finalist = (
            card("baseline", good, difficulty[0] < before),
            card("new", good, difficulty[1] < after),
        )
        for index, metric in enumerate(METRICS):
            rules = Rules(promotion=Promotion(metric=metric), seed=trial, grader=True)
            wins[index] += judge(finalist, baseline, rules, 1).passed
    return wins / trials


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    print(f"{'promoted':<32}{'cases':>6}" + "".join(f"{metric:>18}" for metric in METRICS))
    for name, world in WORLDS.items():
        for size in SIZES:
            rates = promotions(world, size, trials if world[1] == world[2] else trials // 5)
            print(f"{name:<32}{size:>6}" + "".join(f"{rate:>18.1%}" for rate in rates), flush=True)
