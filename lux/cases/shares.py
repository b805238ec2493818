"""The shares in which the cases that nothing else places are divided."""

from __future__ import annotations

from collections.abc import Mapping

from lux.cases.case import Split
from lux.core.errors import InputError
from lux.core.hashing import fraction
from lux.spec.cases import Selector

# Lets three shares of 0.33 stand for thirds.
_ROUNDING = 0.0101
# Test comes first, so that moving the line between train and validation leaves the test cases alone.
_HASH_ORDER: tuple[Split, ...] = ("test", "validation", "train")
_FALLBACK_ORDER: tuple[Split, ...] = ("validation", "train", "test")


def settle_shares(
    parts: Mapping[Split, Selector | float], defaults: Mapping[Split, float] | None
) -> dict[Split, float]:
    """Shares that sum to 1, or none if every split has a selector. Unnamed splits take what is left."""
    shares = {split: part for split, part in parts.items() if not isinstance(part, Selector)}
    total = sum(shares.values())
    unnamed = [split for split in _FALLBACK_ORDER if split not in parts]
    if total > 1 + _ROUNDING or (len(shares) == len(_HASH_ORDER) and total < 1 - _ROUNDING):
        raise InputError(f"The shares in `splits` sum to {total:g}. Make them sum to 1.")
    if unnamed and total < 1 - _ROUNDING:
        weights = {split: defaults[split] for split in unnamed if defaults and defaults.get(split)}
        weights = weights or {unnamed[0]: 1}
        shares |= {split: (1 - total) * weight / sum(weights.values()) for split, weight in weights.items()}
    total = sum(shares.values())
    return {split: shares[split] / total for split in _HASH_ORDER if shares.get(split)}


def split_by_share(cluster: str, shares: Mapping[Split, float], seed: int) -> Split:
    """Depends on no other case, so adding or shuffling rows moves none."""
    point = fraction("split/1", str(seed), cluster)
    *first, last = shares
    for split in first:
        point -= shares[split]
        if point < 0:
            return split
    return last
