"""How often a candidate is promoted when none is truly better, and how often a true gain is confirmed.

Each campaign races its candidates on 32 validation cases, ranks them, and takes the finalist to the gate
on n fresh ones. Exits with 1 if `auto` promotes falsely more often than sampling error can explain.
"""

from __future__ import annotations

import argparse
import asyncio
import sys
import time
from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy.special import bdtrc

from benchmarks import false_promotions_run
from benchmarks.simulated import Evaluator, candidate_names, pass_fail
from lux.search.decision import decide
from lux.search.gate import judge
from lux.search.metrics import Rules
from lux.search.racing import race
from lux.search.ranking import finalists, rank
from lux.spec.objectives import Confidence, Promotion

METHODS = {
    method: Rules(promotion=Promotion(confidence=Confidence(method=method)))
    for method in ("auto", "hoeffding", "bootstrap")
}
NAIVE = "best on validation"
TRUE_GAIN = 0.10
VALIDATION = 32
Random = np.random.Generator


def passes(random: Random, gains: np.ndarray, n: int) -> np.ndarray:
    return pass_fail(random, 0.5 + gains, n)


def continuous(random: Random, gains: np.ndarray, n: int) -> np.ndarray:
    means = random.uniform(0.3, 0.7, n) + gains[:, None]
    return random.beta(means * 8, (1 - means) * 8)[..., None, None]


def skewed(random: Random, gains: np.ndarray, n: int) -> np.ndarray:
    """The hardest null: nearly always a little better than the baseline, and now and then a total loss."""
    steady, rare = 0.85, 0.04
    scores = np.where(random.random((len(gains), n)) < rare, 0.0, (steady + gains[:, None]) / (1 - rare))
    scores[0] = steady
    return scores[..., None, None]


def clustered(random: Random, gains: np.ndarray, n: int) -> np.ndarray:
    """Three cases a cluster. A candidate that is good at one of them tends to be good at all three."""
    means = np.broadcast_to(0.5 + gains[:, None], (len(gains), n))
    knack = random.beta(means / 2, (1 - means) / 2)
    return (random.random((len(gains), n, 3, 1)) < knack[..., None, None]).astype(float)


def repeated(random: Random, gains: np.ndarray, n: int) -> np.ndarray:
    """Three repetitions a case, which mostly agree."""
    return clustered(random, gains, n).swapaxes(2, 3)


KINDS: dict[str, Callable[[Random, np.ndarray, int], np.ndarray]] = {
    "pass/fail": passes,
    "continuous": continuous,
    "skewed": skewed,
    "clustered": clustered,
    "repeated": repeated,
}


def draw(kind: str, random: Random, gains: np.ndarray, n: int) -> Evaluator:
    return Evaluator(dict(zip(candidate_names(len(gains)), KINDS[kind](random, gains, n), strict=True)))


async def false_promotions(kind: str, n: int, candidates: int, campaigns: int, seed: int = 0) -> Counter[str]:
    random = np.random.default_rng([seed, list(KINDS).index(kind), n, candidates])
    names, no_gains, auto = candidate_names(candidates), np.zeros(candidates), METHODS["auto"]
    promoted: Counter[str] = Counter()
    for _ in range(campaigns):
        validation = draw(kind, random, no_gains, VALIDATION)
        standings = rank(await race(names, VALIDATION, validation, auto), VALIDATION, auto)
        test = draw(kind, random, no_gains, n)
        baseline = test.card("baseline", n)
        cards = [test.card(name, n) for name in finalists(standings, auto)]
        promoted[NAIVE] += bool(cards)
        for method, rules in METHODS.items():
            verdicts = [judge(card, baseline, rules, look=1) for card in cards]
            promoted[method] += decide(standings, verdicts, 1, has_test=True).outcome == "promoted"
    return promoted


def confirmations(kind: str, n: int, campaigns: int, seed: int = 0) -> Counter[str]:
    """How often the gate confirms a finalist that truly is better."""
    random = np.random.default_rng([seed, list(KINDS).index(kind), n])
    confirmed: Counter[str] = Counter()
    for _ in range(campaigns):
        test = draw(kind, random, np.array([0, TRUE_GAIN]), n)
        baseline, finalist = (test.card(name, n) for name in candidate_names(2))
        for method, rules in METHODS.items():
            confirmed[method] += judge(finalist, baseline, rules, look=1).passed
    return confirmed


def _rates(counts: Counter[str], columns: list[str], campaigns: int) -> str:
    return "  ".join(f"{counts[column] / campaigns:>{max(len(column), 6)}.1%}" for column in columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=1000)
    parser.add_argument("--power-campaigns", type=int, default=400)
    parser.add_argument("--real-runs", type=int, default=200)
    options = parser.parse_args()
    print(f"False promotions in {options.campaigns} campaigns a row; power at a true gain of {TRUE_GAIN}")
    methods = "  ".join(f"{method:>6}" for method in METHODS)
    print(f"scores        n  candidates  {NAIVE}  {methods} | power: {methods}")
    most = 0
    for kind in KINDS:
        for n in (20, 100):
            confirmed = confirmations(kind, n, options.power_campaigns)
            power = _rates(confirmed, list(METHODS), options.power_campaigns)
            for candidates in (8, 32):
                promoted = asyncio.run(false_promotions(kind, n, candidates, options.campaigns))
                most = max(most, promoted["auto"])
                rates = _rates(promoted, [NAIVE, *METHODS], options.campaigns)
                print(f"{kind:<10}  {n:>3}  {candidates:>10}  {rates} |        {power}", flush=True)
    real = false_promotions_run.report(options.real_runs)
    print(f"Worst rate for auto: {most / options.campaigns:.1%}. CPU time: {time.process_time():.0f} s.")
    # Twenty rows are checked, so each gets a twentieth of a 2% chance of a false alarm.
    counts = ((most, options.campaigns), (real, options.real_runs))
    sys.exit(int(any(count > 0 and bdtrc(count - 1, of, 0.05) < 0.001 for count, of in counts)))


if __name__ == "__main__":
    main()
