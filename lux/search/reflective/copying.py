"""Find train text in a proposal. A prompt that holds the answers scores well on train and nowhere else."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

from lux.search.workbench import Example

_LEAST_WORDS = 5
"""A shorter input may turn up by chance."""
_RUN_WORDS = 10
"""So many words in a row are a quotation from a longer text."""
_SHARED_BY = 3
"""Wording that so many different inputs have is the task's own."""
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")


def _flat(text: str) -> str:
    """Words between single spaces, so that case, quotes and line wrapping hide nothing."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _runs(flat: str) -> Iterator[str]:
    words = flat.split()
    return (f" {' '.join(words[at : at + _RUN_WORDS])} " for at in range(len(words) - _RUN_WORDS + 1))


class CopyFinder:
    def __init__(self, train: Sequence[Example]) -> None:
        self._train = train

    @cached_property
    def _texts(self) -> dict[str, tuple[str, ...]]:
        """By case id, those of its texts that are long enough to be recognised."""
        found = {}
        for example in self._train:
            values = (example.prompt, example.expected, *example.fields.values())
            flats = dict.fromkeys(_flat(value) for value in values if isinstance(value, str))
            if texts := tuple(flat for flat in flats if flat.count(" ") > _LEAST_WORDS):
                found[example.id] = texts
        return found

    def copied_case(self, text: str, exempt: str, shown: Iterable[Example]) -> str | None:
        """The id of a case that `text` quotes whole, or in part if it was `shown` to the proposer."""
        if not self._texts:
            return None
        new, old = _flat(text), _flat(exempt)
        for case, texts in self._texts.items():
            if any(whole in new and whole not in old and self._is_specific(whole) for whole in texts):
                return case
        added = set(_runs(new)).difference(_runs(old))
        for example in shown:
            runs = (run for whole in self._texts.get(example.id, ()) for run in _runs(whole))
            if any(run in added and self._is_specific(run) for run in runs):
                return example.id
        return None

    @cached_property
    def _distinct(self) -> list[tuple[str, ...]]:
        inputs = {(case.prompt, repr(case.fields)): self._texts.get(case.id, ()) for case in self._train}
        return list(inputs.values())

    def _is_specific(self, phrase: str) -> bool:
        enough = max(2, min(_SHARED_BY, len(self._distinct)))
        holders = (texts for texts in self._distinct if any(phrase in text for text in texts))
        return len(list(islice(holders, enough))) < enough
