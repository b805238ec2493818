"""The campaign: search, rank on validation, fix the finalists, try them at the gate, decide."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import cast

from lux.core.errors import Paused
from lux.core.plain import to_json
from lux.engine.campaign.findings import Finalists, Findings, last_round, rank_entrants
from lux.engine.campaign.looks import look_number, record_look
from lux.engine.campaign.pacing import Pacer
from lux.engine.campaign.planning import expected_units
from lux.engine.campaign.searching import Searched, budget_shortfall, outlooks, search
from lux.engine.campaign.workbench import Roster
from lux.engine.running.session import Session
from lux.search.decision import decide
from lux.search.gate import Verdict, judge
from lux.search.racing import race
from lux.search.ranking import finalists
from lux.search.scorecard import Scorecard
from lux.subjects.candidate import BASELINE, Candidate


class Procedure:
    """Run again on resume, over the effects and decisions that the run remembers."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._inputs = session.inputs
        self._ledger = session.ledger
        self._evaluator = session.evaluator
        self._pacer = Pacer(
            session.rig, session.run.id, self._ledger.totals, self._evaluator.evidence, self._seconds_used
        )
        self._roster = Roster(session, self._pacer)
        self._outlooks = outlooks(session.rig)
        self._units = expected_units(self._inputs, self._outlooks)
        self._round = self._evaluator.round = last_round(session.ledger.totals)

    async def run(self) -> Mapping[str, object]:
        searched = await self._search()
        fixed = await self._choose_finalists(searched["shortlist"])
        verdicts = await self._gate(fixed)
        decision = decide(self._findings().standings(fixed), verdicts, fixed["look"], self._has_test)
        self._evaluator.carry_errors("test")
        evidence = self._evaluator.evidence.fingerprint("test")
        record = {"decision": to_json(decision), "verdicts": to_json(verdicts), "evidence": evidence}
        self._ledger.decide("decision", str(self._round), lambda: record)
        return {
            "stop_reason": searched["stop_reason"],
            "outcome": decision.outcome,
            "winner": decision.winner,
        }

    def extend(self) -> None:
        """Begin another round, if the last one is decided."""
        if self._ledger.recall("decision", str(self._round)) is not None:
            self._round = self._evaluator.round = self._round + 1

    async def _search(self) -> Searched:
        name = str(self._round)
        if recorded := self._ledger.recall("search", name):
            return cast(Searched, recorded)
        earlier = cast(Searched | None, self._ledger.recall("search", str(self._round - 1)))
        start = next(iter(self._earlier_best()), self._inputs.baseline)
        before = earlier["candidates"] if earlier else 0
        if self._ledger.recall("round", name) is None:
            if self._outlooks and (pilot := self._pacer.pilot()):
                await self._evaluator.evaluate([self._inputs.baseline], pilot)
            self._check_budget(start, before)
            self._ledger.decide("round", name, lambda: {"start": start.id})
        if self._outlooks:
            self._enter("search", "search", "validation", "test")
        searched = await search(self._session, self._pacer, self._roster, self._round, start, before)
        return self._ledger.decide("search", name, lambda: searched)

    def _check_budget(self, start: Candidate, candidates: int) -> None:
        """A round that cannot search would only use up a look at the test cases."""
        short = budget_shortfall(self._session.rig, self._pacer, self._outlooks, start)
        if self._round and candidates >= self._inputs.spec.budget.max_candidates:
            full = f"No more candidates may be tried. Raise `budget.max_candidates` above {candidates}."
            short = f"{short} {full}" if short else full
        if short:
            again = " Then use `lux run --extend` again. Until then, the last decision stands."
            raise Paused("budget", short + again * bool(self._round))

    def _seconds_used(self) -> float:
        return float(self._ledger.totals.seconds_at(self._ledger.now()))

    def _earlier_best(self) -> list[Candidate]:
        """The last round's finalists, which the next one starts from and must beat."""
        fixed = cast(Finalists | None, self._ledger.recall("finalists", str(self._round - 1)))
        return self._named(fixed["finalists"]) if fixed else []

    async def _choose_finalists(self, shortlist: Sequence[str]) -> Finalists:
        name, split = str(self._round), self._inputs.ranking_split
        if recorded := self._ledger.recall("finalists", name):
            return cast(Finalists, recorded)
        self._enter("validation", "validation", "test")
        kept = [candidate.id for candidate in (*self._inputs.written, *self._earlier_best())]
        entrants = list(dict.fromkeys([*kept, *shortlist]))
        await race(
            entrants, len(self._inputs.clusters(split)), self._stretch, self._inputs.rules, self._afford
        )
        self._evaluator.carry_errors(split)
        standings = rank_entrants(self._inputs, self._evaluator.evidence, self._named(entrants))
        chosen = list(finalists(standings, self._inputs.rules))
        fixed: Finalists = {
            "entrants": {candidate.id: candidate.hash for candidate in self._named(entrants)},
            "standings": to_json(standings),
            "evidence": self._evaluator.evidence.fingerprint(split),
            "finalists": chosen,
            "look": look_number(self._session, self._named(chosen)),
        }
        return self._ledger.decide("finalists", name, lambda: fixed)

    async def _stretch(self, ids: Sequence[str], upto: int) -> dict[str, Scorecard]:
        split = self._inputs.ranking_split
        cases = [case for cluster in self._inputs.clusters(split)[:upto] for case in cluster]
        await self._evaluator.evaluate(self._named(ids), cases)
        clusters = {case.cluster for case in cases}
        cards = {c.id: self._evaluator.evidence.card(c, split, clusters) for c in self._named(ids)}
        means = [(id, mean) for id, card in cards.items() if (mean := card.summary().mean) is not None]
        self._session.progress.best = max(means, key=lambda pair: pair[1], default=None)
        return cards

    def _afford(self, barrier: str, alive: Sequence[str], done: int, upto: int) -> list[str]:
        """The user's own candidates always go on. The search's picks do while the budget allows."""
        kept = {candidate.id for candidate in (*self._inputs.written, *self._earlier_best())}

        def cut() -> list[str]:
            picks = self._named([id for id in alive if id not in kept])
            going_on = self._pacer.affordable(picks, self._named([id for id in alive if id in kept]), upto)
            return [pick.id for pick in picks if pick not in going_on]

        if kept.issuperset(alive):
            return list(alive)
        dropped = self._ledger.decide("cut", f"{self._round}/{barrier}", cut)
        return [id for id in alive if id not in dropped]

    async def _gate(self, fixed: Finalists) -> list[Verdict]:
        verdicts: list[Verdict] = []
        baseline, evidence = self._roster.by_id[BASELINE], self._evaluator.evidence
        for finalist in self._named(fixed["finalists"]) if self._has_test else ():
            self._enter("test", "test")
            # This also puts the finalists on the disk before the first test call.
            await record_look(self._session, finalist)
            await self._evaluator.evaluate([baseline, finalist], self._inputs.split("test"))
            cards = evidence.card(finalist, "test"), evidence.card(baseline, "test")
            verdicts.append(judge(*cards, self._inputs.rules, fixed["look"]))
            if verdicts[-1].passed:
                break
        return verdicts

    @property
    def _has_test(self) -> bool:
        return bool(self._inputs.clusters("test"))

    def _findings(self) -> Findings:
        return Findings(self._inputs, self._evaluator.evidence, self._roster.by_id, self._ledger.totals)

    def _named(self, ids: Sequence[str]) -> list[Candidate]:
        return [self._roster.by_id[id] for id in ids]

    def _enter(self, phase: str, *to_come: str) -> None:
        split = {"search": "train", "validation": self._inputs.ranking_split}.get(phase, phase)
        done = sum(unit.split == split and unit.round == self._round for unit in self._evaluator.evidence)
        later = sum(self._units[name] for name in to_come[1:])
        self._session.enter_phase(phase, max(self._units[phase] - done, 0) + later)
