"""What a test split of a given size can confirm, and how large it would have to be."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Collection
from functools import lru_cache

import numpy as np

from lux.stats.bootstrap import FEWEST_OBSERVATIONS
from lux.stats.bounds import UNIT, BoundMethod, Span, hoeffding_margin
from lux.stats.dirichlet import sign_test
from lux.stats.roots import crossing
from lux.stats.saddlepoint import WeightedMean
from lux.stats.sample import NORMAL, Vector, mean, ordered, z_score

POWER = 0.8
REGRESS = 0.05
_MOST_ENUMERATED = 1000
_MOST_CASES = 1_000_000


def detectable_gain(n: int, alpha: float, method: str = "dirichlet") -> float | None:
    """The smallest true gain that `n` pass/fail cases confirm four times in five, if 5% of cases regress."""
    largest = 1 - 2 * REGRESS
    if n < 1 or power(n, largest, alpha, method) < POWER:
        return None
    return crossing(lambda gain: power(n, gain, alpha, method) - POWER, n**-0.5, 0.02, (0.0, largest), 1e-6)


def power(n: int, gain: float, alpha: float, method: str = "dirichlet", regress: float = REGRESS) -> float:
    """The chance of confirming a true `gain` on `n` pass/fail cases, of which a share `regress` get worse."""
    if method not in ("auto", "dirichlet", "hoeffding", "bootstrap"):
        raise ValueError(f"`{method}` cannot bound a gain.")
    if n > _MOST_ENUMERATED:
        return _normal_power(n, gain, alpha, method, regress)
    win_rate = (gain + regress) / (1 - regress)
    return math.fsum(
        chance * float(_binomial(n - losses, win_rate)[_fewest_wins(n, losses, alpha, method) :].sum())
        for losses, chance in enumerate(_binomial(n, regress).tolist())
        if chance > 1e-10
    )


def cases_to_confirm(
    gains: Collection[float], above: float, alpha: float, method: BoundMethod, span: Span
) -> int | None:
    """How many cases in all would confirm a mean over `above` four times in five, if they were like `gains`.

    None if no likely number would.
    """
    if not len(gains) or mean(gains) <= above:
        return None
    bound_at = _projected_bound(gains, alpha, method, span)
    luck = z_score(1 - POWER) * float(ordered(gains).std())

    def lead(log_n: float) -> float:
        n = math.ceil(math.exp(log_n))
        return bound_at(n) - luck / math.sqrt(n) - above

    least, most = math.log(len(gains)), math.log(_MOST_CASES)
    if least >= most or lead(most) <= 0:
        return None
    enough = math.ceil(math.exp(crossing(lead, least, 1.0, (least, most), 0.01)))
    return max(enough, len(gains) + 1, FEWEST_OBSERVATIONS if method == "bootstrap" else 0)


def _projected_bound(
    gains: Collection[float], alpha: float, method: BoundMethod, span: Span
) -> Callable[[int], float]:
    sample, centre = ordered(gains), mean(gains)
    if method == "hoeffding":
        return lambda n: centre - hoeffding_margin(n, alpha, span)
    if method == "bootstrap" or sample[-1] == span.low:
        margin = z_score(alpha) * float(sample.std())
        return lambda n: centre - margin / math.sqrt(n)
    distinct, counts = np.unique(sample, return_counts=True)
    values, shares = np.append(span.low, distinct), counts / len(sample)
    return lambda n: WeightedMean(values, np.append(1.0, shares * n)).quantile(alpha)


@lru_cache(maxsize=1024)
def _fewest_wins(n: int, losses: int, alpha: float, method: str) -> int:
    def confirms(wins: int) -> bool:
        gain = (wins - losses) / n
        if method == "hoeffding":
            return gain > hoeffding_margin(n, alpha, UNIT.differences)
        if method == "bootstrap":
            variance = max((wins + losses) / n - gain * gain, 0)
            return n >= FEWEST_OBSERVATIONS and gain - 0.5 / n > z_score(alpha) * math.sqrt(variance / n)
        return sign_test(wins, losses) < alpha

    return bisect_left(range(n - losses + 1), True, key=confirms)


def _binomial(n: int, rate: float) -> Vector:
    counts = np.arange(n + 1)
    if not 0 < rate < 1:
        return np.where(counts == (0 if rate <= 0 else n), 1.0, 0.0)
    log_factorials = np.append(0.0, np.cumsum(np.log(counts[1:])))
    ways = log_factorials[-1] - log_factorials - log_factorials[::-1]
    chances: Vector = np.exp(ways + counts * math.log(rate) + (n - counts) * math.log1p(-rate))
    return chances


def _normal_power(n: int, gain: float, alpha: float, method: str, regress: float) -> float:
    changed = gain + 2 * regress
    if method == "hoeffding":
        needed = hoeffding_margin(n, alpha, UNIT.differences)
    else:
        needed = z_score(alpha) * math.sqrt(changed / n) + 1 / n
    error = math.sqrt(max(changed - gain * gain, 0) / n)
    return NORMAL.cdf((gain - needed) / error) if error else float(gain > needed)
