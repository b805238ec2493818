"""Group the cases that are not independent: those of one `cluster`, and those with one input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lux.cases.columns import folded
from lux.cases.drafts import Draft


@dataclass(frozen=True, slots=True)
class Cluster:
    name: str
    """The least `cluster` among its cases, else their input's digest. Row order does not change it."""
    members: list[int]


def find_clusters(drafts: Sequence[Draft]) -> list[Cluster]:
    parents = list(range(len(drafts)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    def join(one: int, other: int) -> None:
        low, high = sorted((root(one), root(other)))
        parents[high] = low

    first_with_input: dict[str, int] = {}
    first_in_cluster: dict[str, int] = {}
    for index, draft in enumerate(drafts):
        if (first := first_with_input.setdefault(draft.likeness, index)) != index:
            join(first, index)
        if draft.named_cluster:
            join(first_in_cluster.setdefault(folded(draft.named_cluster), index), index)

    groups: dict[int, list[int]] = {}
    for index in range(len(drafts)):
        groups.setdefault(root(index), []).append(index)
    return [Cluster(_name(drafts, members), members) for members in groups.values()]


def _name(drafts: Sequence[Draft], members: list[int]) -> str:
    names = [folded(name) for index in members if (name := drafts[index].named_cluster)]
    return min(names) if names else drafts[members[0]].likeness
