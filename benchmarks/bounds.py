"""CPU time of one lower bound beside sorting the same values, and the error of the large-sample formula."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from lux.stats import dirichlet
from lux.stats.bounds import UNIT, lower_bound

METHODS = ("dirichlet", "hoeffding", "bootstrap")


def samples(n: int) -> dict[str, list[float]]:
    random = np.random.default_rng(n)
    return {
        "pass/fail": random.choice([-1.0, 0.0, 1.0], n, p=[0.05, 0.8, 0.15]).tolist(),
        "continuous": (random.beta(5, 4, n) - random.beta(4, 4, n)).tolist(),
        "skewed": np.where(random.random(n) < 2 / n, -1.0, random.uniform(0, 0.01, n)).tolist(),
    }


def milliseconds(job: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return sorted(times)[1] * 1000


def main() -> None:
    print(f"{'differences':<11}  {'n':>7}  " + "  ".join(f"{name:>12}" for name in (*METHODS, "sorted()")))
    for n in (100, 1000, 100_000):
        for kind, values in samples(n).items():
            jobs = [partial(lower_bound, values, 0.05, method, UNIT.differences) for method in METHODS]
            times = map(milliseconds, [*jobs, partial(sorted, values)])
            print(f"{kind:<11}  {n:>7}  " + "  ".join(f"{ms:>9.2f} ms" for ms in times))
    print("\nExact p-value at the saddlepoint's 95% bound, on 999 cases (0.05 is perfect)")
    for kind, values in samples(999).items():
        bound = dirichlet.lower_bound(values, 0.05, exact=False)
        print(f"{kind:<11}  {dirichlet.p_value(values, bound):.5f}")


if __name__ == "__main__":
    main()
