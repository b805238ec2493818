"""A run's ranking and decision, always worked out afresh from its evidence."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, TypedDict, cast

from lux.cases.case import SPLITS, Split
from lux.core.errors import IntegrityError
from lux.core.plain import to_json
from lux.engine.results import CandidateResult
from lux.engine.running.evidence import Evidence
from lux.engine.setup.inputs import Inputs
from lux.ledger.totals import Totals
from lux.search.decision import Decision, decide
from lux.search.frontiers import by_case
from lux.search.gate import Verdict, judge
from lux.search.ranking import Standing, finalists, rank
from lux.search.scorecard import Summary
from lux.subjects.candidate import BASELINE, Candidate


class Finalists(TypedDict):
    """The value of a `finalists` record."""

    entrants: dict[str, str]
    standings: object
    evidence: str
    finalists: list[str]
    look: int


def last_round(totals: Totals) -> int:
    return max((int(name) for kind, name in totals.decisions if kind == "round"), default=0)


def rank_entrants(inputs: Inputs, evidence: Evidence, entrants: Sequence[Candidate]) -> tuple[Standing, ...]:
    split = inputs.ranking_split
    cards = {candidate.id: evidence.card(candidate, split) for candidate in entrants}
    return rank(cards, len(inputs.clusters(split)), inputs.rules)


@dataclass(frozen=True)
class Conclusion:
    standings: tuple[Standing, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    decision: Decision | None = None


@dataclass(frozen=True)
class Findings:
    """Raises `IntegrityError` wherever the journal and the evidence disagree."""

    inputs: Inputs
    evidence: Evidence
    candidates: Mapping[str, Candidate]
    totals: Totals

    def conclusion(self, round: int) -> Conclusion:
        fixed = cast(Finalists | None, self.totals.decisions.get(("finalists", str(round))))
        if fixed is None:
            return Conclusion()
        then = replace(self, evidence=self.evidence.until(round))
        standings = then.standings(fixed)
        if (recorded := self.totals.decisions.get(("decision", str(round)))) is None:
            return Conclusion(standings)
        _require(recorded["evidence"] == then.evidence.fingerprint("test"), "test units")
        verdicts = then._verdicts(fixed)
        decision = decide(standings, verdicts, fixed["look"], bool(self.inputs.clusters("test")))
        _require(_agree(recorded["verdicts"], to_json(verdicts)), "test gains")
        _require(_agree(recorded["decision"], to_json(decision)), "facts of the decision")
        return Conclusion(standings, verdicts, decision)

    def standings(self, fixed: Finalists) -> tuple[Standing, ...]:
        stored = {id: candidate.hash for id, candidate in self.candidates.items()}
        _require(fixed["entrants"].items() <= stored.items(), "candidates")
        _require(
            fixed["evidence"] == self.evidence.fingerprint(self.inputs.ranking_split), "validation units"
        )
        standings = rank_entrants(
            self.inputs, self.evidence, [self.candidates[id] for id in fixed["entrants"]]
        )
        _require(_agree(fixed["standings"], to_json(standings)), "validation scores")
        _require(fixed["finalists"] == list(finalists(standings, self.inputs.rules)), "finalists")
        return standings

    def _verdicts(self, fixed: Finalists) -> tuple[Verdict, ...]:
        verdicts: list[Verdict] = []
        baseline = self.evidence.card(self.candidates[BASELINE], "test")
        for id in fixed["finalists"] if self.inputs.clusters("test") else ():
            card = self.evidence.card(self.candidates[id], "test")
            verdicts.append(judge(card, baseline, self.inputs.rules, fixed["look"]))
            if verdicts[-1].passed:
                break
        return tuple(verdicts)

    def candidate_results(self, standings: Sequence[Standing]) -> tuple[CandidateResult, ...]:
        """In the order of their making. Those that never reached validation rank last."""
        by_id = {standing.candidate: standing for standing in standings}
        last_ranks = iter(range(len(standings) + 1, len(self.candidates) + 1))
        coverage = self._coverage()
        results = []
        for id, candidate in self.candidates.items():
            scores = self._scores(candidate)
            standing = by_id.get(id)
            unranked = "The search did not pick it for validation." if standings else "Not ranked yet."
            results.append(
                CandidateResult(
                    id=id,
                    hash=candidate.hash,
                    parent=candidate.parent,
                    rank=standing.rank if standing else next(last_ranks) if standings else None,
                    frontier=bool(standing and standing.frontier),
                    scores=scores,
                    coverage=coverage.get(id),
                    complete=standing.complete if standing else self._is_complete(candidate),
                    eligible=standing.eligible if standing else None,
                    reason=standing.reason if standing else unranked,
                    metrics=standing.metrics if standing else {},
                    profiles=standing.profiles if standing else {},
                    subject_bytes=candidate.size,
                    files=candidate.files,
                )
            )
        return tuple(results)

    def _scores(self, candidate: Candidate) -> dict[str, Summary]:
        splits: list[Split] = [*SPLITS, "all"]
        return {
            split: replace(
                self.evidence.card(candidate, split).summary(), of=len(self.inputs.clusters(split))
            )
            for split in splits
            if self.evidence.of(candidate, split)
        }

    def _is_complete(self, candidate: Candidate) -> bool:
        split = self.inputs.ranking_split
        wanted = (
            len(self.inputs.split(split)) * len(self.inputs.spec.profiles) * self.inputs.repetitions(split)
        )
        return sum(unit.status != "errored" for unit in self.evidence.of(candidate, split).values()) == wanted

    def _coverage(self) -> Mapping[str, int]:
        split = "train" if self.inputs.spec.optimizer else self.inputs.ranking_split
        scores: dict[str, dict[str, list[float]]] = {}
        for id, candidate in self.candidates.items():
            for unit in self.evidence.of(candidate, split).values():
                if unit.score is not None:
                    scores.setdefault(id, {}).setdefault(unit.case, []).append(unit.score)
        return by_case(
            {id: {case: fmean(each) for case, each in cases.items()} for id, cases in scores.items()}
        )


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise IntegrityError(
            f"The {what} in the journal are not those that the stored evidence gives. "
            "Restore the state folder from a backup, or measure again with `--fresh`."
        )


def _agree(recorded: Any, found: Any) -> bool:
    """Wording may change between versions, and the last digits between machines."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        return all(key == "reason" or _agree(value, found.get(key)) for key, value in recorded.items())
    if isinstance(recorded, list) and isinstance(found, list):
        return len(recorded) == len(found) and all(map(_agree, recorded, found))
    if isinstance(recorded, float) and isinstance(found, int | float):
        return math.isclose(recorded, found, rel_tol=1e-6, abs_tol=1e-9)
    return bool(recorded == found)
