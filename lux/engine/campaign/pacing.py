"""Share a budget between the search, the race and the gate, so that the run completes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean

from lux.cases.case import SPLITS, Case, Split
from lux.engine.campaign.forecast import BYTES_A_TOKEN, Forecast, Load, model_load
from lux.engine.running.evidence import Evidence
from lux.engine.setup.rig import Rig
from lux.ledger.totals import CAP_OF_ROLE, Caps, Tally, Totals
from lux.models.model import Model
from lux.spec.cli_agents import CliProfile
from lux.store.rows import Result
from lux.subjects.candidate import Candidate

# Counts of calls are exact. These are estimates, so more is set aside for them.
_MARGINS = {"max_cost_usd": 1.15, "max_tokens": 1.15, "max_wall_time": 1.3}
_REASKED = 1.1
_ENOUGH_SEEN = 4


@dataclass(frozen=True)
class Allowance:
    cases: float
    proposals: float
    proposal_cost: float


class Pacer:
    def __init__(
        self, rig: Rig, run: str, totals: Totals, evidence: Evidence, seconds_used: Callable[[], float]
    ) -> None:
        self._rig = rig
        self._inputs = rig.inputs
        self._run = run
        self._totals = totals
        self._evidence = evidence
        self._seconds_used = seconds_used
        self._forecast = Forecast(rig)
        self._role = next(iter(rig.drivers.values())).role
        self._candidates = {candidate.hash: candidate for candidate in self._inputs.written}
        self._reused_proposals: dict[str, Result] = {}
        self.growth_to_come = 0
        """The bytes that later optimisers will add to the finalists, which then cost more to confirm."""

    @property
    def caps(self) -> Caps:
        return self._totals.caps

    def track(self, candidate: Candidate) -> None:
        self._candidates[candidate.hash] = candidate

    def count_reused(self, proposal: Result) -> None:
        self._reused_proposals[proposal.key] = proposal

    def allowance(self, like: Candidate, proposer: Model | None) -> Allowance:
        """What a search may spend on train cases and proposals."""
        if not self._totals.caps:
            return Allowance(math.inf, math.inf, 0)
        spare = self.spare(self.must_do(like, self.growth_to_come), like, self.growth_to_come)
        case = self.case(like) * self._inputs.repetitions("train")
        cases, binding = _times(spare, case)
        if proposer is None:
            return Allowance(cases, 0, 0)
        proposal, worst = self.proposal(proposer, like), self._proposal_prior(proposer, like, worst=True)
        room_to_reserve = {cap: left - max(worst[cap] - proposal[cap], 0) for cap, left in spare.items()}
        cost = proposal[binding] / case[binding] if binding else 0
        return Allowance(cases, _times(room_to_reserve, proposal)[0], cost)

    def pilot(self) -> list[Case]:
        """Baseline work to do first, where nothing but a unit's cost limit hints at what it costs."""
        profiles = self._inputs.spec.profiles.values()
        if "max_cost_usd" in self._totals.caps and any(isinstance(each, CliProfile) for each in profiles):
            return self._inputs.split(self._inputs.ranking_split)[:_ENOUGH_SEEN]
        return []

    def must_do(self, like: Candidate, added_bytes: int = 0) -> Load:
        """Validating the user's candidates and the finalists, and then the gate."""
        split = self._inputs.ranking_split
        load = sum(
            (self._to_finish(candidate, split) for candidate in self._inputs.written),
            self._gate(like, added_bytes),
        )
        return load + self.case(like, added_bytes) * self._size(split) * self._inputs.spec.promotion.top_k

    def affordable(
        self, picks: Sequence[Candidate], others: Sequence[Candidate], upto: int
    ) -> list[Candidate]:
        """Those of the search's picks, best first, that can race on to `upto` clusters."""
        top_k, split = self._inputs.spec.promotion.top_k, self._inputs.ranking_split
        if not self._totals.caps or len(picks) <= top_k:
            return list(picks)
        largest = max(picks, key=lambda candidate: candidate.size)
        load = sum((self._to_finish(c, split) for c in (*others, *picks[:top_k])), self._gate(largest))
        stretch = sum(map(len, self._inputs.clusters(split)[:upto])) * self._inputs.repetitions(split)
        for count, pick in enumerate(picks[top_k:], top_k):
            load += self.case(pick) * max(stretch - self._done(pick, split), 0)
            if min(self.spare(load, largest).values()) < 0:
                return list(picks[:count])
        return list(picks)

    def spare(
        self, load: Load, like: Candidate, added_bytes: int = 0, *, count_reuse: bool = True
    ) -> dict[str, float]:
        """What is left of each cap after `load`, and after room for the last call's reservation.

        Reused work counts as spent, so that a search takes the same course whatever the store holds.
        """
        totals = self._totals
        used = Load({cap: float(amount) for cap, amount in totals.used.items()})
        used = used.but(max_wall_time=self._seconds_used())
        worst = self._forecast.case(like, added_bytes, worst=True)
        used += load + Load({cap: worst[cap] for cap in ("max_cost_usd", "max_tokens")})
        if count_reuse:
            used += self._reused()
        return {cap: float(limit) - used[cap] + 1e-12 for cap, limit in totals.caps.items()}

    def case(self, like: Candidate, added_bytes: int = 0) -> Load:
        """One case, once on every profile: the forecast, corrected by what this run has seen."""
        profiles = len(self._rig.drivers)
        judging = self._forecast.judging
        load = self._subject(like)
        if added_bytes:
            load += self._forecast.subject(like, added_bytes) + self._forecast.subject(like) * -1
        if judged := judging["max_judge_calls"]:
            load += self._seen_call("judge", judging * (1 / judged)) * (judged * _REASKED * profiles)
        ran = self._totals.by_role.get(self._role, Tally()).calls
        if ran >= _ENOUGH_SEEN:
            load = load.but(max_wall_time=self._totals.running_ms / 1000 / ran * profiles)
        return _with_margins(load)

    def proposal(self, proposer: Model, like: Candidate) -> Load:
        return _with_margins(self._seen_call("proposal", self._proposal_prior(proposer, like, worst=False)))

    def _proposal_prior(self, proposer: Model, like: Candidate, *, worst: bool) -> Load:
        return model_load(
            "proposal", proposer, like.size + 6000, like.size / BYTES_A_TOKEN + 300, worst=worst
        )

    def _seen_call(self, role: str, prior: Load) -> Load:
        if not (tally := self._totals.by_role.get(role)) or not tally.calls:
            return prior
        cost, tokens = float(tally.cost + tally.in_doubt), sum(tally.tokens)
        seen = Load({"max_cost_usd": cost, "max_tokens": tokens, "max_unpriced_calls": tally.unpriced_calls})
        return prior.but(**(seen * (1 / tally.calls)).amounts)

    def _subject(self, like: Candidate) -> Load:
        prior = self._forecast.subject(like)
        measured = [c for c in self._candidates.values() if self._count(c) >= _ENOUGH_SEEN]
        if not measured:
            return prior
        nearest = min(measured, key=lambda c: (abs(c.size - like.size), -self._count(c), c.hash))
        units = [u for split in SPLITS for u in self._evidence.of(nearest, split).values() if u.source]
        profiles, base = len(self._rig.drivers), self._forecast.subject(nearest)
        seen = (
            {"max_unpriced_calls": fmean("cost_usd" not in u.metrics for u in units) * profiles}
            if units
            else {}
        )
        for cap, metric in (("max_cost_usd", "cost_usd"), ("max_tokens", "tokens")):
            if values := [unit.metrics[metric] for unit in units if metric in unit.metrics]:
                seen[cap] = fmean(values) * profiles + max(prior[cap] - base[cap], 0)
            elif units:
                seen[cap] = self._forecast.subject(like, worst=True)[cap]  # Held in doubt at its reservation.
        return prior.but(**seen)

    def _count(self, candidate: Candidate) -> int:
        return sum(len(self._evidence.of(candidate, split)) for split in SPLITS)

    def _reused(self) -> Load:
        units = [unit for unit in self._evidence if unit.source not in (None, self._run)]
        proposals = self._reused_proposals.values()
        costs = [*(u.metrics.get("cost_usd", 0) for u in units), *(float(p.cost or 0) for p in proposals)]
        tokens = [
            *(u.metrics.get("tokens", 0) for u in units),
            *(p.reply.usage.total for p in proposals if p.reply.usage),
        ]
        calls = {
            "max_calls": len(costs),
            CAP_OF_ROLE[self._role]: len(units),
            "max_proposal_calls": len(proposals),
        }
        return Load({**calls, "max_cost_usd": math.fsum(costs), "max_tokens": math.fsum(tokens)})

    def _gate(self, like: Candidate, added_bytes: int = 0) -> Load:
        finalists = self.case(like, added_bytes) * self._size("test") * self._inputs.spec.promotion.top_k
        return finalists + self._to_finish(self._inputs.baseline, "test")

    def _to_finish(self, candidate: Candidate, split: Split) -> Load:
        return self.case(candidate) * max(self._size(split) - self._done(candidate, split), 0)

    def _size(self, split: Split) -> int:
        return sum(map(len, self._inputs.clusters(split))) * self._inputs.repetitions(split)

    def _done(self, candidate: Candidate, split: Split) -> float:
        done = sum(unit.status != "errored" for unit in self._evidence.of(candidate, split).values())
        return done / len(self._rig.drivers)


def _with_margins(load: Load) -> Load:
    return load.but(**{cap: load[cap] * margin for cap, margin in _MARGINS.items()})


def _times(spare: dict[str, float], load: Load) -> tuple[float, str | None]:
    """How often `load` fits, and the cap that says so."""
    fits = [
        (float(max(math.floor(left / load[cap]), 0)), cap) for cap, left in spare.items() if load[cap] > 0
    ]
    return min(fits) if fits else (math.inf, None)
