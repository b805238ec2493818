"""The search phase: each optimiser in turn, from the best that the one before it found."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context
from typing import TypedDict

from lux.core.errors import Problems
from lux.core.money import dollars
from lux.engine.campaign.forecast import Load
from lux.engine.campaign.pacing import Pacer
from lux.engine.campaign.workbench import Roster, TrainBench, Turn, example_of
from lux.engine.running.session import Session
from lux.engine.setup.rig import Rig
from lux.search.workbench import Outlook, Work
from lux.subjects.candidate import Candidate


class Searched(TypedDict):
    """The value of a `search` record."""

    shortlist: list[str]
    stop_reason: str | None
    candidates: int
    """How many the run's searches have evaluated so far."""


def outlooks(rig: Rig) -> list[Outlook]:
    """Refuses a campaign whose cases cannot serve its search or its ranking."""
    inputs, problems, found = rig.inputs, Problems(), []
    if not inputs.clusters(inputs.ranking_split):
        advice = "Add cases, or give `splits` a `validation` share."
        problems.add(
            inputs.locate(("splits",)),
            f"Candidates are ranked on validation cases, and there are none. {advice}",
        )
    train = list(map(example_of, inputs.split("train")))
    budget = inputs.spec.budget
    for stage in rig.stages:
        with problems.collect(stage.where):
            found.append(
                stage.optimizer.outlook(inputs.subject, train, budget.max_candidates, budget.patience)
            )
    problems.raise_any()
    return found


async def search(
    session: Session, pacer: Pacer, roster: Roster, round: int, start: Candidate, before: int
) -> Searched:
    """`before` is the number of candidates that earlier rounds evaluated."""
    shortlist: list[str] = []
    stop_reason = None
    stages, sizes = session.rig.stages, outlooks(session.rig)
    for index, stage in enumerate(stages):
        pacer.growth_to_come = sum(later.least.added_bytes for later in sizes[index + 1 :])
        bench = TrainBench(
            session, pacer, roster, Turn(stage, f"{round}.{index}", len(stages) - index, before)
        )
        found = await stage.optimizer.search(bench, start)
        session.ledger.raise_if_stopped()
        shortlist = [*(candidate.id for candidate in found.shortlist), *shortlist]
        start = found.shortlist[0] if found.shortlist else start
        stop_reason, before = found.stop_reason, before + len(bench.evaluated)
    return {"shortlist": list(dict.fromkeys(shortlist)), "stop_reason": stop_reason, "candidates": before}


def budget_shortfall(rig: Rig, pacer: Pacer, outlooks: Sequence[Outlook], start: Candidate) -> str | None:
    """Why the budget could not take a search far enough to be worth its cost."""
    caps = pacer.caps
    if not caps or not outlooks:
        return None

    def spare(works: Sequence[Work], *, duels: bool) -> dict[str, float]:
        # The finalists are longer than the start: with examples, many times so.
        added = max(rig.inputs.baseline.size + sum(work.added_bytes for work in works) - start.size, 0)
        load = pacer.must_do(start, added)
        for stage, work in zip(rig.stages, works, strict=True):
            load += pacer.case(start, added if duels else 0) * work.cases * rig.inputs.repetitions("train")
            load += pacer.proposal(stage.proposer, start) * work.proposals if stage.proposer else Load()
        return pacer.spare(load, start, added, count_reuse=False)

    least = spare([each.least for each in outlooks], duels=False)
    usual = spare([each.expected for each in outlooks], duels=True)
    advice = [
        f"Raise `budget.{cap}` to at least {cap_amount(cap, float(caps[cap]) - left)}"
        f" (a full search takes about {cap_amount(cap, float(caps[cap]) - min(usual[cap], left))})."
        for cap, left in least.items()
        if left < 0
    ]
    if not advice:
        return None
    return f"The budget is too small for a search, its validation and the gate. {' '.join(advice)}"


def cap_amount(cap: str, amount: float) -> str:
    """Rounded up, so that a cap set to it will do."""
    if cap != "max_cost_usd":
        return str(math.ceil(amount))
    return dollars(Context(prec=2, rounding=ROUND_CEILING).create_decimal(repr(amount)))
