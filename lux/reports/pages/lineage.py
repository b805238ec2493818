"""Which candidate came from which, laid out so that a long line of descent does not drift off the page."""

from __future__ import annotations

from dataclasses import dataclass, field

from lux.engine.results import RunResult
from lux.subjects.candidate import BASELINE

MOST_PROPOSALS = 500


@dataclass(eq=False)
class Node:
    name: str
    state: str
    """`baseline`, `variant`, `accepted`, `rejected`, `refused` before it was run, or `draft`."""
    reason: str = ""
    note: str = ""
    also_from: tuple[str, ...] = ()
    children: list[Node] = field(default_factory=list)
    size: int = 1

    @property
    def heir(self) -> Node | None:
        """The child that carries the line on. It is drawn below its parent, and the others beside."""
        heirs = [child for child in self.children if child.children or child.state == "accepted"]
        return max(heirs, key=lambda child: child.size, default=None)

    @property
    def branches(self) -> list[Node]:
        heir = self.heir
        return [child for child in self.children if child is not heir]

    @property
    def line(self) -> list[Node]:
        nodes = [self]
        while heir := nodes[-1].heir:
            nodes.append(heir)
        return nodes


def lineage(result: RunResult, written: set[str]) -> Node:
    root = Node(BASELINE, "baseline")
    by_id = {BASELINE: root}
    links: list[tuple[Node, Node]] = []

    def add(node: Node, id: str | None, parent: str | None) -> None:
        links.append((by_id.get(parent or BASELINE, root), node))
        links[-1][0].children.append(node)
        if id:
            by_id.setdefault(id, node)

    for each in result.candidates:
        if each.id in written and each.id != BASELINE:
            add(Node(each.id, "variant"), each.id, BASELINE)
    for number, proposal in enumerate(result.proposals):
        if proposal.accepted or number < MOST_PROPOSALS:
            state = "accepted" if proposal.accepted else "rejected" if proposal.candidate else "refused"
            name = proposal.candidate or f"proposal {number + 1}"
            node = Node(name, state, proposal.reason, proposal.note, proposal.parents[1:])
            add(node, proposal.candidate, next(iter(proposal.parents), None))
    proposed = {proposal.candidate for proposal in result.proposals}
    for each in result.candidates:
        if each.id not in by_id and each.id not in proposed:
            add(Node(each.id, "draft"), each.id, each.parent)
    for parent, child in reversed(links):
        parent.size += child.size
    return root
