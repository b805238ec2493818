"""Content names. Each scheme carries a version, so that a changed recipe never matches an old key."""

from __future__ import annotations

from hashlib import sha256

import orjson


def digest(scheme: str, *parts: object) -> str:
    """128 bits, in hex, of the canonical JSON of `parts` under a scheme such as `unit/1`."""
    return digest_bytes(orjson.dumps((scheme, *parts), option=orjson.OPT_SORT_KEYS))


def digest_bytes(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]


def fraction(scheme: str, *parts: object) -> float:
    """A repeatable number in [0, 1)."""
    return int(digest(scheme, *parts)[:13], 16) / 16**13
