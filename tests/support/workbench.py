"""A workbench in memory, for driving the reflective search with plain functions."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from lux.core.replies import Message, Reply
from lux.search.workbench import Example, Proposal, Room, Trace
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject


def example(id, prompt=None, expected=None, **fields):
    return Example(id, id if prompt is None else prompt, fields, expected, id)


def one_file(text, path="prompt.md"):
    return Subject(Candidate("baseline", {path: text}), single_file=path, templates=(path,))


@dataclass
class MemoryBench:
    subject: Subject
    train: Sequence[Example]
    grade: Callable[[Candidate, Example], tuple[float, str] | None]
    """A score and a reason, or None for a case that errors."""
    proposer: Callable[[Sequence[Message]], str | Reply]
    check: Callable[[Candidate], str | None] = lambda candidate: None
    budget: float = math.inf
    proposal_cost: float = 0
    max_proposals: float = math.inf
    max_candidates: int = 100
    patience: int = 20
    validation_size: int = 20
    seed: int = 0
    results: dict = field(default_factory=dict)
    requests: dict = field(default_factory=dict)
    candidates: dict = field(default_factory=dict)
    lineage: dict[str, Proposal] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)

    @property
    def spent(self):
        return len(self.results) + self.proposal_cost * len(self.requests)

    async def score(self, candidate, examples):
        for case in examples:
            if (candidate.hash, case.id) not in self.results:
                self.results[candidate.hash, case.id] = self.grade(candidate, case)
        return {trace.example.id: trace.score for trace in self.traces(candidate, examples)}

    def traces(self, candidate, examples):
        graded = ((case, self.results.get((candidate.hash, case.id))) for case in examples)
        return [Trace(case, "an answer", got[0], got[0] >= 1, (got[1],)) for case, got in graded if got]

    async def propose(self, step, messages):
        assert step not in self.requests
        self.requests[step] = messages
        reply = self.proposer(messages)
        return reply if isinstance(reply, Reply) else Reply(reply)

    async def validate(self, candidate):
        return self.check(candidate)

    def adopt(self, candidate):
        return self.candidates.setdefault(candidate.hash, candidate.named(f"c{len(self.candidates) + 1}"))

    def room(self, step, like):
        proposals = self.max_proposals - len(self.requests)
        return Room(
            self.budget - self.spent, proposals, self.proposal_cost, self.max_candidates, self.patience
        )

    def record(self, proposal):
        self.lineage[proposal.step] = proposal

    def show_best(self, candidate, score):
        assert 0 <= score <= 1

    def notify(self, message):
        self.notices.append(message)
