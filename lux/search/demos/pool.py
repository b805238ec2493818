"""The examples that can be shown, and how well each stands for the train cases."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import median

import numpy as np
from numpy.typing import NDArray

from lux.search.demos.demo import Demo, answer_of, folded
from lux.search.workbench import Example, Trace

# Whole numbers add up the same in any order, so a resumed search chooses alike on any machine.
Amounts = NDArray[np.int64]

LONGEST_OUTPUT = 4000
"""The most bytes that a passing output may take up when it is shown in place of `expected`."""

_MOST_CASES = 400
_MOST_CHARS_READ = 4000
_SAME_WORDS = 1000
_SAME_LABEL = 250


def considered(train: Sequence[Example]) -> list[Example]:
    """A sample of a large train split, so that choosing stays quick. Rare labels are kept in it."""
    asked = [example for example in train if example.prompt.strip()]
    cases = asked[:_MOST_CASES]
    if not has_labels(asked):
        return cases
    seen = {label_of(example) for example in cases}
    for example in asked[_MOST_CASES:]:
        if label_of(example) not in seen and len(cases) < 2 * _MOST_CASES:
            seen.add(label_of(example))
            cases.append(example)
    return cases


def label_of(example: Example) -> str:
    return folded(example.expected or "")


def has_labels(cases: Sequence[Example]) -> bool:
    """Whether the answers are labels, which repeat, and not free text."""
    counts = Counter(label_of(example) for example in cases if answer_of(example))
    return 2 * sum(count for count in counts.values() if count > 1) > len(cases)


class Pool:
    def __init__(self, cases: Sequence[Example]) -> None:
        self.cases = cases
        self.labelled = has_labels(cases)
        self._labels = np.array([label_of(example) for example in cases], dtype=object)
        self._words = _Words([example.prompt for example in cases])
        self._usual_length = median(len(e.prompt) + len(e.expected or "") for e in cases)
        self._reach: dict[Demo, Amounts] = {}
        self._demos = {e.id: Demo.of(e.prompt, answer) for e in cases if (answer := answer_of(e))}

    @property
    def demos(self) -> list[Demo]:
        return list(dict.fromkeys(self._demos[e.id] for e in self.cases if e.id in self._demos))

    def learn(self, traces: Iterable[Trace]) -> None:
        """A case with no `expected` can be shown with the first output that passed it."""
        for trace in traces:
            if trace.passed and trace.output.strip():
                demo = Demo.of(trace.example.prompt, trace.output.strip())
                if demo.size - Demo.of(demo.prompt, "").size <= LONGEST_OUTPUT:
                    self._demos.setdefault(trace.example.id, demo)

    def weights(self, weight: Callable[[Example], float]) -> Amounts:
        return np.array([round(100 * weight(example)) for example in self.cases], dtype=np.int64)

    def reach(self, demo: Demo) -> Amounts:
        """How well the example stands for each case. Among labels, it stands only for its own."""
        if demo not in self._reach:
            likeness = self._words.likeness(demo.prompt)
            if self.labelled:
                likeness = np.where(self._labels == demo.label, likeness + _SAME_LABEL, 0)
            self._reach[demo] = likeness
        return self._reach[demo]

    def worth(self, demo: Demo, beside: Sequence[Demo], weights: Amounts) -> float:
        """What the example adds to those beside it. Length counts against it: each call pays."""
        reached = np.max([self.reach(other) for other in beside], axis=0) if beside else 0
        added = int(np.maximum(self.reach(demo) - reached, 0) @ weights)
        length = sum(len(message.content) for message in demo.messages)
        return added / max(1, length / (1.5 * self._usual_length))


class _Words:
    """Cosine likeness over words, in which a rare word counts for more."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._count = len(texts)
        self._holders: dict[str, list[int]] = {}
        for row, text in enumerate(texts):
            for word in _words_in(text):
                self._holders.setdefault(word, []).append(row)
        self._norms = np.array([self._norm(text) for text in texts])

    def likeness(self, text: str) -> Amounts:
        shared = np.zeros(self._count, dtype=np.int64)
        for word in _words_in(text) & self._holders.keys():
            shared[self._holders[word]] += self._weight(word)
        cosines = shared / (self._norms * self._norm(text))
        return np.asarray(np.rint(_SAME_WORDS * cosines), dtype=np.int64)

    def _weight(self, word: str) -> int:
        return round(10 * math.log((self._count + 1) / len(self._holders.get(word, [0]))))

    def _norm(self, text: str) -> float:
        return math.sqrt(1 + sum(map(self._weight, _words_in(text))))


def _words_in(text: str) -> set[str]:
    """Cut to five letters, as a rough stem. Chinese and Japanese have no spaces, so go by character."""
    half = _MOST_CHARS_READ // 2
    read = text if len(text) <= _MOST_CHARS_READ else f"{text[:half]} {text[-half:]}"
    return {word[:5] for word in re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", read.casefold())}
