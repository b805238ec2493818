"""Search for the set and order of train cases to show as chat turns.

One set leads. Each step makes a challenger from what the leader gets wrong, and the two duel on
train cases that neither shows. The best few sets go on to validation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from statistics import fmean

from lux.core.errors import InputError, Problems
from lux.search.demos import sizing
from lux.search.demos.demo import DemoSet, demos_in, showing, writable_files
from lux.search.demos.duel import BATCH, Scoreboard
from lux.search.demos.moves import Move, Moves
from lux.search.demos.pool import Pool, considered
from lux.search.workbench import Example, Found, Outlook, Proposal, Trace, Workbench
from lux.spec.optimizer import DemosSpec
from lux.subjects.candidate import Candidate
from lux.subjects.subject import Subject

_ENOUGH_MISSES = 8


class DemosOptimizer:
    def __init__(self, spec: DemosSpec) -> None:
        self._spec = spec

    def outlook(
        self, subject: Subject, train: Sequence[Example], max_candidates: int, patience: int
    ) -> Outlook:
        return sizing.outlook(_usable(subject, train), self._spec.max_demos, max_candidates, patience)

    async def search(self, bench: Workbench, start: Candidate) -> Found:
        pool = Pool(_usable(bench.subject, bench.train))
        return await _Search(bench, start, pool, self._spec.max_demos).run()


def _usable(subject: Subject, train: Sequence[Example]) -> list[Example]:
    problems = Problems()
    if not subject.demos_files:
        advice = "Add a profile with `driver: chat`, or use `optimizer: reflective`."
        problems.add(
            None, f"The `demos` optimiser shows examples as chat turns, but no profile chats. {advice}"
        )
    elif not writable_files(subject):
        advice = "Add it to `subject.mutable`, and keep it out of `subject.exclude`."
        problems.add(None, f"The `demos` optimiser may not write `{subject.demos_files[0]}`. {advice}")
    if not train:
        advice = "Add cases, or give `splits` a larger `train` share."
        problems.add(None, f"The `demos` optimiser shows train cases, and there are none. {advice}")
    problems.raise_any()
    if len({example.prompt.strip() for example in train} - {""}) < min(2, len(train)):
        raise InputError(
            "The `demos` optimiser shows each case's prompt, but the train prompts do not differ. "
            'Put the input there, as in `defaults: {prompt: "{{ text }}"}`.'
        )
    return considered(train)


@dataclass(frozen=True, slots=True)
class _Entry:
    candidate: Candidate
    demos: DemoSet
    gain: float
    """Over the start: the sum of the paired gains along its line of leaders."""


class _Search:
    def __init__(self, bench: Workbench, start: Candidate, pool: Pool, max_demos: int) -> None:
        self._bench = bench
        self._pool = pool
        self._board = Scoreboard(bench, pool)
        self._start = self._leader = _Entry(start, demos_in(start, bench.subject), 0)
        # The user's own examples take no train case away, so they come on top of a small set.
        self._size = min(max_demos, sizing.set_size(pool.cases, max_demos) + len(self._start.demos))
        self._room = bench.room("demos-0", start)
        self._kept = sizing.kept_for_race(self._room.cases, bench.validation_size)
        self._panel = sizing.panel_size(self._room.cases - self._kept)
        self._plan = _plan(Moves(pool, self._size, bench.seed))
        self._seen = {start.hash}
        self._tried: list[_Entry] = []
        self._losses = 0

    async def run(self) -> Found:
        await self._probe()
        while (reason := self._reason_to_stop() or await self._step()) is None:
            pass
        # On a tie the earlier set stays ahead, as it did in the duel.
        ranked = sorted((entry for entry in self._tried if entry.gain >= 0), key=lambda entry: -entry.gain)
        return Found(tuple(entry.candidate for entry in ranked[: sizing.SHORTLIST]), reason)

    async def _probe(self) -> None:
        """Score the start until there are misses to learn from, and examples to show."""
        start = self._start.candidate
        cases = self._board.fair_cases(start)[: self._panel]
        for first in range(0, len(cases), BATCH):
            await self._board.score(start, cases[first : first + BATCH])
            if len(self._board.misses(start)) >= _ENOUGH_MISSES and len(self._pool.demos) >= self._size:
                return
        await self._fill_panel("demos-0", start)

    def _reason_to_stop(self) -> str | None:
        leader = self._leader.candidate
        if self._board.known(leader) and not self._board.misses(leader):
            return "no_failures"
        if len(self._tried) >= self._room.max_candidates:
            return "max_candidates"
        if self._losses >= self._room.patience:
            return "patience"
        return "converged" if self._losses >= sizing.CONVERGED_AFTER else None

    async def _step(self) -> str | None:
        """Try one more set, or say why the search ends."""
        if (found := self._next_move()) is None:
            if not self._pool.demos:
                self._bench.notify(
                    "The `demos` optimiser has nothing to show: no train case has `expected` or a passing "
                    "output. Add `expected` to some cases."
                )
            return "converged" if self._panel else "budget"
        move, draft = found
        step = f"demos-{len(self._seen)}"
        self._seen.add(draft.hash)
        leader = self._leader.candidate
        cases = self._cases_for(draft)
        needed = len(cases) + len(self._board.unasked(leader, cases))
        affordable = self._panel > 0 and needed <= self._bench.room(step, draft).cases - self._kept
        if not affordable and self._tried:
            return "budget"
        if refusal := await self._bench.validate(draft):
            self._losses += 1
            self._bench.record(Proposal(step, (leader.id,), None, False, refusal, move.answered, move.note))
            return None
        # A first set that covers the labels is worth validating even if no duel can be paid for.
        await self._challenge(step, move, self._bench.adopt(draft), cases if affordable else [])
        return None if affordable else "budget"

    def _next_move(self) -> tuple[Move, Candidate] | None:
        misses = self._board.misses(self._leader.candidate)
        for _ in range(sizing.CONVERGED_AFTER):
            move = next(self._plan)(self._leader.demos, misses)
            draft = showing(move.demos, self._leader.candidate, self._bench.subject)
            if move.demos and move.demos != self._start.demos and draft.hash not in self._seen:
                return move, draft
        return None

    def _cases_for(self, challenger: Candidate) -> list[Example]:
        leader = self._leader.candidate
        cases = self._board.fair_cases(leader, challenger)[: self._panel]
        if self._tried or self._start.demos:
            return cases
        # A start with no examples is usually far behind, which the probed cases are enough to show.
        probed = self._board.known(leader)
        return [example for example in cases if example.id in probed] or cases

    async def _challenge(self, step: str, move: Move, candidate: Candidate, cases: Sequence[Example]) -> None:
        leader = self._leader
        verdict = await self._board.duel(leader.candidate, candidate, cases)
        entry = _Entry(candidate, move.demos, leader.gain + verdict.gain)
        self._tried.append(entry)
        parents = (leader.candidate.id,)
        self._bench.record(
            Proposal(step, parents, candidate.id, verdict.won, verdict.reason, move.answered, move.note)
        )
        self._losses = 0 if verdict.won else self._losses + 1
        if verdict.won:
            self._leader = entry
            await self._fill_panel(step, candidate)
            self._bench.show_best(candidate, fmean(self._board.known(candidate).values()))

    async def _fill_panel(self, step: str, leader: Candidate) -> None:
        """A leader is learnt from on a whole panel. One on which it has no miss is widened."""
        fair = self._board.fair_cases(leader)[: sizing.LARGEST_PANEL]
        for size in range(self._panel, max(self._panel + 1, len(fair) + BATCH), BATCH):
            if rest := self._board.unasked(leader, fair[:size]):
                if len(rest) > self._bench.room(f"{step}-panel-{size}", leader).cases - self._kept:
                    return
                await self._board.score(leader, rest)
            self._panel = min(size, sizing.LARGEST_PANEL)
            if self._board.misses(leader):
                return


def _plan(moves: Moves) -> Iterator[Callable[[DemoSet, Sequence[Trace]], Move]]:
    yield moves.extend
    yield moves.renew
    yield from cycle((moves.repair, moves.reorder, moves.repair, moves.renew))
