"""Column names, which match whatever their case and spacing."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

from lux.core.errors import InputError

RESERVED = frozenset(
    ("id", "prompt", "expected", "assertions", "split", "tags", "cluster", "fixtures", "turns", "persona")
)

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
# `_id` is not `id`, and `x_1_2` is not `x_12`.
_WORD_BREAK = re.compile(r"(?<=[^\W\d_])[ _-]++(?=\w)|(?<=\d)[ _-]++(?=[^\W\d])")


class Fields(dict[str, object]):
    """A case's values, which a user's hook can look up by any spelling of a column's name."""

    __slots__ = ()

    def __missing__(self, name: str) -> object:
        for written, value in self.items():
            if column_key(written) == column_key(str(name)):
                return value
        raise KeyError(name)


def tidy(name: str) -> str:
    return " ".join((name if name.isascii() else name.translate(_INVISIBLE)).split())


def folded(text: str) -> str:
    """The same for texts that differ only in case, spacing or the shape of their quotes."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_STRAIGHT_QUOTES)
    return tidy(text).casefold()


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """One key for `Customer Name`, `customer_name` and `customerName`."""
    return _WORD_BREAK.sub("", unicodedata.normalize("NFC", tidy(name)).casefold())


@lru_cache(maxsize=256)
def spellings(names: tuple[str, ...]) -> Mapping[str, str]:
    """Each column's name as it was written, by its key, in order."""
    by_key: dict[str, str] = {}
    for name in names:
        key = column_key(name)
        if key in by_key:
            raise InputError(f"`{by_key[key]}` and `{tidy(name)}` name the same column. Rename one.")
        by_key[key] = tidy(name)
    return by_key
