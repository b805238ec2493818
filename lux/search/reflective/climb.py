"""The search loop: find failures, ask for rewrites, screen them, trim and duel the best."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lux.core.tasks import together
from lux.search.reflective.pace import MOST_SHORTLISTED, WIDTH, Pace, choose_pace
from lux.search.reflective.proposer import Offer, Proposer
from lux.search.reflective.tally import Tally
from lux.search.reflective.trials import Bar, Screening, duel, screen
from lux.search.reflective.trimming import trim
from lux.search.workbench import Example, Found, Proposal, Room, Workbench
from lux.spec.optimizer import ReflectiveSpec
from lux.subjects.candidate import Candidate

_CHECKPOINT_GAP = 0.2
"""Between shortlisted ancestors, as a share of the line."""


class Climb:
    def __init__(self, bench: Workbench, spec: ReflectiveSpec, start: Candidate) -> None:
        self.bench = bench
        self.tally = Tally(bench, start)
        self.proposer = Proposer(bench, spec, start)
        self.line: list[Candidate] = []
        """The accepted candidates, oldest first."""
        self._bar = Bar()
        self._evaluated = 0
        self._asked_at_last_gain = 0

    async def run(self) -> Found:
        stop_reason = None
        while stop_reason is None:
            stop_reason = await self.round(self.bench.room(f"round-{self.proposer.asked}", self.tally.parent))
        if notice := self.proposer.all_rejected():
            self.bench.notify(notice)
        return Found(self.shortlist(), stop_reason)

    async def round(self, room: Room) -> str | None:
        """Returns the reason to stop, if there is one."""
        stalled = self.proposer.asked - self._asked_at_last_gain
        if self._evaluated >= room.max_candidates:
            return "max_candidates"
        if stalled >= room.patience:
            return "patience"
        pace = self.pace(room)
        self.tally.left = room.cases - pace.kept
        a_proposal = room.proposal_cost + pace.failures
        a_duel = 2 * min(pace.duel[0], len(self.bench.train))
        affordable = (self.tally.left - a_duel - 1) / a_proposal
        allowed = min(room.proposals, room.max_candidates - self._evaluated, room.patience - stalled)
        width = int(min(WIDTH, affordable, allowed))
        if width < 1:
            return "budget"
        failures = await self.tally.failures(pace.failures, spare=width * a_proposal + a_duel)
        if not failures:
            return "no_failures" if self.tally.searched_everywhere() else "budget"
        self.tally.show(failures * width)
        self.tally.pay(width * room.proposal_cost)
        offers = await self.proposer.offers(self.tally.parent, failures, width, self.tally.shown())
        self._evaluated += len(offers)
        # A high bar must not be what ends the search.
        bar = self._bar.height(pace.selectivity if 2 * stalled < room.patience else pace.selectivity / 2)
        await self._decide(offers, failures, bar, pace)
        return None

    def pace(self, room: Room) -> Pace:
        return choose_pace(room, self.tally.spent, self.proposer.asked, self.bench.validation_size)

    async def _decide(self, offers: list[Offer], failures: Sequence[Example], bar: float, pace: Pace) -> None:
        parent = self.tally.parent
        screenings = await together(screen(self.tally, offer.child, failures, bar) for offer in offers)
        for screening in screenings:
            self._bar.add(screening)
        ranked = sorted(
            zip(offers, screenings, strict=True), key=lambda two: (-two[1].gain, two[0].child.size)
        )
        for offer, screening in ranked:
            child, accepted = offer.child, False
            if not screening.passed:
                reason = f"failed the screen: {screening}."
            elif self.tally.parent is not parent:
                reason = f"outdone: {screening}, but `{self.tally.parent.id}` was accepted first."
                self.proposer.forget(child)
            else:
                child, accepted, reason = await self._challenge(child, screening, failures, pace)
            answered = tuple(case.id for case in failures)
            self.bench.record(
                Proposal(offer.step, (parent.id,), child.id, accepted, reason, answered, offer.note)
            )

    async def _challenge(
        self, proposed: Candidate, screening: Screening, failures: Sequence[Example], pace: Pace
    ) -> tuple[Candidate, bool, str]:
        child = proposed
        if pace.trims and len(screening.improved) < len(failures):
            admit = partial(self.proposer.admit, self.tally.parent)
            child = await trim(self.tally, proposed, screening.improved, admit, spare=2 * pace.duel[0])
            self.proposer.remember(child)
        result = await duel(self.tally, child, failures, screening.gain, pace)
        trimmed = "" if child is proposed else f" Trimmed from `{proposed.id}` to what its fixes need."
        if result.won:
            self.accept(child)
            return child, True, f"{screening}; {result}.{trimmed}"
        if not result.cases:
            return child, False, f"out of budget: {screening}, with nothing left for a duel.{trimmed}"
        return child, False, f"lost the duel: {screening}; {result}.{trimmed}"

    def accept(self, child: Candidate) -> None:
        self.tally.succeed(child)
        self.line.append(child)
        self._asked_at_last_gain = self.proposer.asked
        self.bench.show_best(child, self.tally.likely_score())

    def shortlist(self) -> tuple[Candidate, ...]:
        """The newest, and some of its ancestors: short duels let a bad step through now and then."""
        gap = max(1, round(_CHECKPOINT_GAP * len(self.line)))
        return tuple(self.line[::-gap][:MOST_SHORTLISTED])
