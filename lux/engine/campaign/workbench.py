"""The workbench that an optimiser is handed. It holds the train cases and no others."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import orjson

from lux.cases.case import Case
from lux.core.errors import Paused, UnitError
from lux.core.hashing import digest
from lux.core.replies import Message, Reply
from lux.core.retelling import trimmed
from lux.engine.campaign.pacing import Pacer
from lux.engine.campaign.validating import why_invalid
from lux.engine.running.evidence import marks_of, result_of
from lux.engine.running.session import Session
from lux.engine.setup.rig import Stage
from lux.grading.feedback import shown_reasons
from lux.ledger.ledger import Purpose
from lux.search.workbench import Example, Proposal, Room, Trace
from lux.store.rows import Unit
from lux.subjects.candidate import Candidate


def example_of(case: Case) -> Example:
    return Example(case.id, case.prompt, case.fields, case.expected, case.cluster)


class Roster:
    """A run's candidates. Equal content is one candidate, so a replay finds the ids that it gave before."""

    def __init__(self, session: Session, pacer: Pacer) -> None:
        self._store = session.store
        self._pacer = pacer
        self.by_id = {candidate.id: candidate for candidate in session.store.candidates()}
        self._by_hash = {candidate.hash: candidate for candidate in self.by_id.values()}
        for candidate in self.by_id.values():
            pacer.track(candidate)

    def adopt(self, candidate: Candidate, kind: str) -> Candidate:
        if candidate.hash not in self._by_hash:
            number = 1 + sum(
                id.startswith(f"{kind}-") and id.rpartition("-")[2].isdigit() for id in self.by_id
            )
            named = candidate.named(f"{kind}-{number}")
            self.by_id[named.id] = self._by_hash[named.hash] = named
            self._store.add_candidate(named)
            self._pacer.track(named)
        return self._by_hash[candidate.hash]


@dataclass(frozen=True)
class Turn:
    """One optimiser's turn at the search."""

    stage: Stage
    name: str
    """The round, and the optimiser's place in the list."""
    sharers: int
    """This optimiser and those still to come, which share what is left equally."""
    candidates_before: int


class TrainBench:
    def __init__(self, session: Session, pacer: Pacer, roster: Roster, turn: Turn) -> None:
        inputs = session.inputs
        self.seed = int(digest("search-seed/1", inputs.spec.seed, turn.name)[:8], 16)
        self.subject = inputs.subject
        self._cases = {case.id: case for case in inputs.split("train")}
        self.train = tuple(map(example_of, self._cases.values()))
        self.validation_size = len(inputs.split(inputs.ranking_split))
        self.evaluated: set[str] = set()
        """The proposals that count toward `max_candidates`."""
        self._session = session
        self._evaluator = session.evaluator
        self._pacer = pacer
        self._roster = roster
        self._turn = turn
        self._held_back: float | None = None
        self._asked: set[tuple[str, str]] = set()

    async def score(self, candidate: Candidate, examples: Sequence[Example]) -> Mapping[str, float]:
        await self._evaluator.evaluate([candidate], [self._cases[example.id] for example in examples])
        self._evaluator.carry_errors("train")
        self._asked.update((candidate.hash, example.id) for example in examples)
        scored = {example.id: self._scored_units(candidate, example) for example in examples}
        return {id: _case_score(units) for id, units in scored.items() if units}

    def _scored_units(self, candidate: Candidate, example: Example) -> list[Unit]:
        units = map(self._evaluator.known, self._evaluator.jobs([candidate], [self._cases[example.id]]))
        return [unit for unit in units if unit and unit.score is not None]

    def traces(self, candidate: Candidate, examples: Sequence[Example]) -> Sequence[Trace]:
        traces = []
        for example in examples:
            # A resumed run already holds later units, which the first pass could not have seen here.
            if (candidate.hash, example.id) in self._asked and (
                units := self._scored_units(candidate, example)
            ):
                traces.append(self._trace(example, min(units, key=lambda u: (u.status == "passed", u.score))))
        return traces

    def _trace(self, example: Example, unit: Unit) -> Trace:
        result = result_of(unit, self._session.store)
        output = result.reply.text if result and result.reply.finish != "too_long" else ""
        reasons = shown_reasons(self._cases[example.id], marks_of(unit, self._session.store))
        transcript = trimmed(result.reply.transcript) if result and result.reply.transcript else ""
        return Trace(example, output, unit.score or 0.0, unit.status == "passed", reasons, transcript)

    async def propose(self, step: str, messages: Sequence[Message]) -> Reply:
        proposer = self._turn.stage.proposer
        assert proposer is not None
        key = digest("proposal/1", proposer.identity, list(messages), self.seed, step)
        try:
            result, _ = await proposer.ask(self._session.cashier, key, Purpose("proposal"), lambda: messages)
        except UnitError as error:
            raise Paused("errors", f"The proposer cannot be reached. {error}") from None
        if result.run != self._session.run.id:
            self._pacer.count_reused(result)
        return result.reply

    async def validate(self, candidate: Candidate) -> str | None:
        return await why_invalid(candidate, self._session.inputs)

    def adopt(self, candidate: Candidate) -> Candidate:
        return self._roster.adopt(candidate, self._turn.stage.type)

    def room(self, step: str, like: Candidate) -> Room:
        name = f"{self._turn.name}/{step}"
        recorded = self._session.ledger.decide("room", name, lambda: self._room_now(like))
        # JSON has no infinity, and stores it as null.
        room = Room(*(math.inf if value is None else value for value in recorded))  # type: ignore[arg-type]
        if self._held_back is None:
            self._held_back = 0 if room.cases == math.inf else room.cases * (1 - 1 / self._turn.sharers)
        return replace(room, cases=max(room.cases - math.floor(self._held_back), 0))

    def _room_now(self, like: Candidate) -> list[float | None]:
        budget, turn = self._session.inputs.spec.budget, self._turn
        allowance = self._pacer.allowance(like, turn.stage.proposer)
        candidates = math.ceil(max(budget.max_candidates - turn.candidates_before, 0) / turn.sharers)
        return [allowance.cases, allowance.proposals, allowance.proposal_cost, candidates, budget.patience]

    def record(self, proposal: Proposal) -> None:
        step = f"{self._turn.name}/{proposal.step}"
        if proposal.candidate is not None:
            self.evaluated.add(step)
        self._session.store.add_proposal(step, orjson.dumps(replace(proposal, step=step)))

    def show_best(self, candidate: Candidate, score: float) -> None:
        self._session.progress.best = candidate.id, score

    def notify(self, message: str) -> None:
        self._session.rig.notify(message)


def _case_score(units: Sequence[Unit]) -> float:
    by_profile: dict[str, list[float]] = {}
    for unit in units:
        by_profile.setdefault(unit.profile, []).append(unit.score or 0.0)
    return fmean(map(fmean, by_profile.values()))
