"""What an optimiser is handed, and what it gives back.

A search is replayed from its start on resume, with paid effects returning at once. So it must be a
pure function of `seed`, `train` and what the workbench returns: no clock, no global random state,
no dependence on the order in which concurrent calls finish.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from lux.core.replies import Message, Reply
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject


@dataclass(frozen=True, slots=True)
class Example:
    """A train case without its hidden columns."""

    id: str
    prompt: str
    fields: Mapping[str, object]
    expected: str | None
    cluster: str


@dataclass(frozen=True, slots=True)
class Trace:
    """How a candidate did on a train case: its worst unit, over profiles and repetitions."""

    example: Example
    output: str
    score: float
    passed: bool
    reasons: tuple[str, ...]
    """The grader's, with hidden values taken out."""
    transcript: str = ""
    """For an agent, or a case with turns: what led to the output, trimmed."""


@dataclass(frozen=True, slots=True)
class Room:
    """What the search may still spend. Without a cap, a figure is `math.inf`."""

    cases: float
    """Evaluations of one candidate on one case. The gate, and validating the baseline, the variants
    and the finalists, are already set aside. What the search leaves pays to race its other picks."""
    proposals: float
    """Requests to the proposer."""
    proposal_cost: float
    """How many of `cases` one request uses up."""
    max_candidates: int
    patience: int


@dataclass(frozen=True, slots=True)
class Proposal:
    """One entry in the lineage."""

    step: str
    """Unique within the search. Recording a step again replaces it."""
    parents: tuple[str, ...]
    candidate: str | None
    """None if it was rejected before anything was spent on it."""
    accepted: bool
    reason: str
    answered: tuple[str, ...] = ()
    """The ids of the failing cases that it was made for."""
    note: str = ""


class Workbench(Protocol):
    """Reaches train cases only. A method may raise `Paused`, which the search lets pass."""

    @property
    def seed(self) -> int: ...

    @property
    def subject(self) -> Subject: ...

    @property
    def train(self) -> Sequence[Example]:
        """In a seeded order."""

    @property
    def validation_size(self) -> int: ...

    async def score(self, candidate: Candidate, examples: Sequence[Example]) -> Mapping[str, float]:
        """Scores in [0, 1] by case id; a case that errored is left out. Asking again is free.

        Several calls may be awaited together, with `lux.core.tasks.together`.
        """

    def traces(self, candidate: Candidate, examples: Sequence[Example]) -> Sequence[Trace]:
        """For those of `examples` that were already scored. Free."""

    async def propose(self, step: str, messages: Sequence[Message]) -> Reply:
        """Ask the proposer. Each step draws a new sample, which is paid for once."""

    async def validate(self, candidate: Candidate) -> str | None:
        """Run the `subject.validate` commands, and say why the candidate fails them, if it does."""

    def adopt(self, candidate: Candidate) -> Candidate:
        """Give a new candidate its id, and store it. Equal content comes back as the same candidate."""

    def room(self, step: str, like: Candidate) -> Room:
        """Priced for candidates of about the size of `like`. Journaled: a step always gets one answer."""

    def record(self, proposal: Proposal) -> None: ...

    def show_best(self, candidate: Candidate, score: float) -> None:
        """For the progress display."""

    def notify(self, message: str) -> None: ...


@dataclass(frozen=True, slots=True)
class Found:
    shortlist: tuple[Candidate, ...]
    """Adopted candidates to race on validation, the most promising first."""
    stop_reason: str
    """`budget`, `patience`, `max_candidates`, `no_failures` or `converged`."""


@dataclass(frozen=True, slots=True)
class Work:
    """The size of a search, for `lux plan`."""

    cases: int
    proposals: int
    shortlist: int
    added_bytes: int
    """How much longer than the starting candidate's a request may be."""
    proposal_bytes: int = 0
    """The size of a request to the proposer."""


@dataclass(frozen=True, slots=True)
class Outlook:
    least: Work
    """The smallest search that is worth running."""
    expected: Work
    most: Work
    """Its counts are never exceeded."""


class Optimizer(Protocol):
    def outlook(
        self, subject: Subject, train: Sequence[Example], max_candidates: int, patience: int
    ) -> Outlook:
        """Spends nothing. Raises `InputError` if this optimiser cannot work on these cases."""

    async def search(self, bench: Workbench, start: Candidate) -> Found: ...
