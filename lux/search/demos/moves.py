"""The ways to make a new set of examples. None of them costs a call."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from lux.core.hashing import fraction
from lux.search.demos.demo import Demo, DemoSet, folded
from lux.search.demos.pool import Amounts, Pool, label_of
from lux.search.workbench import Trace


@dataclass(frozen=True, slots=True)
class Move:
    demos: DemoSet
    note: str
    answered: tuple[str, ...] = ()


class Moves:
    """Each move takes the leading set and the train cases on which it fell short."""

    def __init__(self, pool: Pool, size: int, seed: int) -> None:
        self._pool = pool
        self._size = size
        self._seed = seed
        self._draws = 0
        self._uses: Counter[Demo] = Counter()
        self._ever_missed: dict[str, str] = {}

    def extend(self, demos: DemoSet, misses: Sequence[Trace]) -> Move:
        """Keep the examples that are there, and fill the free places."""
        weights = self._weights(misses, base=1)
        kept = self._cover([], demos, weights) if len(demos) > self._size else list(demos)
        added = self._cover(kept, self._pool.demos, weights)[len(kept) :]
        self._uses.update(added)
        chosen = (*(demo for demo in demos if demo in kept), *self._mixed(added))
        return Move(chosen, f"Keeps {len(kept)} examples and adds {len(added)}.", _ids(misses))

    def renew(self, demos: DemoSet, misses: Sequence[Trace]) -> Move:
        """Start again, from typical examples that have been tried least."""
        chosen = self._cover([], self._pool.demos, self._weights(misses, base=1))
        self._uses.update(chosen)
        return Move(self._mixed(chosen), f"A new set of {len(chosen)} examples.", _ids(misses))

    def repair(self, demos: DemoSet, misses: Sequence[Trace]) -> Move:
        """Put last the examples most like the misses, in place of those that are needed least."""
        weights = self._weights(misses, base=0)
        added: list[Demo] = []
        for _ in range(max(1, min(self._size // 6, len(misses)))):
            if options := _unshown(self._pool.demos, [*demos, *added]):
                added.append(self._best(options, added, weights))
        self._uses.update(added)
        kept = list(demos)
        while kept and len(kept) + len(added) > self._size:
            kept.remove(self._least_needed(kept, added, misses))
        note = f"Adds {len(added)} examples like the misses and drops {len(demos) - len(kept)}."
        return Move((*kept, *added), note, _ids(misses))

    def reorder(self, demos: DemoSet, misses: Sequence[Trace]) -> Move:
        """A model leans toward the last answers that it saw, so end on the label that it gives too seldom."""
        mixed = self._mixed(demos[: self._size])
        need = _need(misses)
        last = max(reversed(mixed), key=lambda demo: need[demo.label], default=None)
        ordered = sorted(mixed, key=lambda demo: demo is last)
        return Move(tuple(ordered), "The examples in a new order.", _ids(misses))

    def _weights(self, misses: Sequence[Trace], base: float) -> Amounts:
        """A case counts for what it falls short by, plus `base` for each miss that its label ever had.

        Old misses count so that a label keeps its place once its example has put it right.
        """
        shortfalls = {miss.example.id: 1 - miss.score for miss in misses}
        if self._pool.labelled:
            self._ever_missed |= {miss.example.id: label_of(miss.example) for miss in misses}
        missed = Counter(self._ever_missed.values())
        return self._pool.weights(lambda e: shortfalls.get(e.id, 0) + base * (1 + missed[label_of(e)]))

    def _cover(self, kept: Sequence[Demo], source: Sequence[Demo], weights: Amounts) -> list[Demo]:
        """No label gets a second place before each has one. If they do not all fit, the weightiest do."""
        chosen = list(kept)
        while len(chosen) < self._size and (options := _unshown(source, chosen)):
            shown = Counter(demo.label for demo in chosen)
            fewest = min(shown[demo.label] for demo in options)
            chosen.append(self._best([d for d in options if shown[d.label] == fewest], chosen, weights))
        return chosen

    def _best(self, options: Sequence[Demo], beside: Sequence[Demo], weights: Amounts) -> Demo:
        return max(options, key=lambda demo: self._pool.worth(demo, beside, weights) / (1 + self._uses[demo]))

    def _least_needed(self, kept: Sequence[Demo], added: Sequence[Demo], misses: Sequence[Trace]) -> Demo:
        """A label's only example goes last of all."""
        shown = Counter(demo.label for demo in (*kept, *added))
        need = _need(misses)
        weights = self._weights(misses, base=1)

        def loss(demo: Demo) -> tuple[bool, int, int, float]:
            others = [other for other in (*kept, *added) if other is not demo]
            count = shown[demo.label]
            return count == 1, -count, need[demo.label], self._pool.worth(demo, others, weights)

        return min(kept, key=loss)

    def _mixed(self, demos: Sequence[Demo]) -> DemoSet:
        """A seeded order in rounds of one example a label, since a run of one answer invites another."""
        self._draws += 1
        draws = [fraction("demos-order/1", self._seed, self._draws, place) for place in range(len(demos))]
        seen: Counter[str] = Counter()
        rounds: dict[int, list[Demo]] = {}
        for place in sorted(range(len(demos)), key=draws.__getitem__):
            seen[demos[place].label] += 1
            rounds.setdefault(seen[demos[place].label], []).append(demos[place])
        return tuple(demo for number in sorted(rounds, reverse=True) for demo in rounds[number])


def _need(misses: Sequence[Trace]) -> Counter[str]:
    """For each label, how often it was missed, less how often it was given wrongly."""
    need = Counter(label_of(miss.example) for miss in misses)
    need.subtract(folded(miss.output) for miss in misses)
    return need


def _unshown(source: Sequence[Demo], chosen: Sequence[Demo]) -> list[Demo]:
    prompts = {demo.prompt for demo in chosen}
    return [demo for demo in source if demo.prompt not in prompts]


def _ids(misses: Sequence[Trace]) -> tuple[str, ...]:
    return tuple(miss.example.id for miss in misses)
