"""`lux plan`: what a run would take, without spending or storing anything."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lux.cases.case import SPLITS, Split
from lux.core.errors import Problems
from lux.engine.campaign.forecast import BYTES_A_TOKEN, UNCAPPED_CALLS, Forecast, Load, model_load
from lux.engine.campaign.looks import next_look
from lux.engine.campaign.pacing import Pacer
from lux.engine.campaign.paid import Paid, already_paid, is_decided, repeated_search
from lux.engine.campaign.searching import budget_shortfall, cap_amount, outlooks
from lux.engine.running.evidence import Evidence
from lux.engine.setup.identity import live_parts
from lux.engine.setup.inputs import Inputs
from lux.engine.setup.outgrown import present_run_id
from lux.engine.setup.rig import Rig
from lux.engine.stored.runs import StateDir, is_fresh, latest_numbered
from lux.ledger.journal import JournalReader
from lux.ledger.ledger import caps_of
from lux.ledger.totals import CAP_OF_ROLE, Totals, replay
from lux.search.gate import risk
from lux.search.racing import FIRST_BARRIER
from lux.search.workbench import Outlook, Work
from lux.stats.power import detectable_gain
from lux.store.database import is_set_up, storage_errors
from lux.store.folder import RunFolder, StateFolder
from lux.store.store import reading
from lux.subjects.candidate import Candidate

# Tuning seldom gains more than this, so a test split that needs more will seldom confirm anything.
_LIKELY_GAIN = 0.2
# With racing, about this share of the validation cases is scored for a candidate that does not win.
_RACED_SHARE = 0.6
_NO_WORK = Work(cases=0, proposals=0, shortlist=0, added_bytes=0)


@dataclass(frozen=True)
class PlannedCalls:
    expected: int
    max: int
    reusable: int
    """Already paid for, and left out of the other two."""


@dataclass(frozen=True)
class PlannedCost:
    """None where a model's price is unknown."""

    expected: float | None
    max: float | None


@dataclass(frozen=True)
class PlanResult:
    run: str
    cases: Mapping[str, int]
    calls: PlannedCalls
    cost_usd: PlannedCost
    detectable_gain: float | None
    """The smallest true gain that the test split confirms four times in five, if there is one."""
    notices: tuple[str, ...]


@dataclass(frozen=True)
class _Part:
    """So many cases, each once on every profile, for a candidate of about this size."""

    phase: str
    candidate: Candidate
    added_bytes: int
    cases: float


def smallest_gain(inputs: Inputs, look: int = 1) -> float | None:
    promotion, clusters = inputs.spec.promotion, len(inputs.clusters("test"))
    method = promotion.confidence.method
    if not clusters or promotion.metric not in ("score", "pass_rate"):
        return None
    margin = detectable_gain(clusters, risk(promotion, look), "dirichlet" if method == "auto" else method)
    # What must be shown is the distance from `min_gain`, so the answer may be negative for "no worse than".
    return (
        None if margin is None or margin + promotion.min_gain > 1 else round(margin + promotion.min_gain, 6)
    )


def small_test_warning(inputs: Inputs, look: int = 1) -> str | None:
    clusters, promotion = len(inputs.clusters("test")), inputs.spec.promotion
    if not inputs.variants and not inputs.spec.optimizer:
        return None
    if not clusters:
        return "There is no test split, so the run names a finalist and promotes nothing."
    gain = smallest_gain(inputs, look)
    likely = max(_LIKELY_GAIN + promotion.min_gain, 0)
    if promotion.metric not in ("score", "pass_rate") or (gain is not None and gain <= likely):
        return None
    if gain is None:
        can = "is too small to be likely to confirm any gain"
    elif promotion.min_gain < 0:
        can = f'is small: "no worse" is likely to be confirmed only for a gain of {gain * 100:.0f} points'
    else:
        can = f"is small: it can only confirm a gain of about {gain * 100:.0f} points or more"
    return f"The test split (n = {clusters}) {can}. Add cases, or give `splits` a larger `test` share."


def _parts(inputs: Inputs, works: Sequence[Work], *, worst: bool) -> Iterator[_Part]:
    def size(split: Split) -> int:
        return len(inputs.split(split)) * inputs.repetitions(split)

    baseline, top_k, validation = inputs.baseline, inputs.spec.promotion.top_k, size(inputs.ranking_split)
    added, picks = sum(work.added_bytes for work in works), sum(work.shortlist for work in works)
    yield _Part("search", baseline, added, sum(work.cases for work in works) * inputs.repetitions("train"))
    yield _Part("validation", baseline, 0, validation)
    rivals = [*((variant, 0) for variant in inputs.variants), *[(baseline, added)] * picks]
    rivals.sort(key=lambda rival: -rival[0].size - rival[1])
    raced = inputs.spec.racing and not worst and len(inputs.clusters(inputs.ranking_split)) > FIRST_BARRIER
    for place, (candidate, extra) in enumerate(rivals):
        yield _Part(
            "validation", candidate, extra, validation * (_RACED_SHARE if raced and place >= top_k else 1)
        )
    for candidate, extra in [(baseline, 0), *rivals[: top_k if worst else 1]] if rivals else ():
        yield _Part("test", candidate, extra, size("test"))


def expected_units(inputs: Inputs, outlooks: Sequence[Outlook]) -> dict[str, float]:
    """By phase."""
    units = dict.fromkeys(("search", "validation", "test"), 0.0)
    for part in _parts(inputs, [outlook.expected for outlook in outlooks], worst=False):
        units[part.phase] += part.cases * len(inputs.spec.profiles)
    return units


def plan(rig: Rig, state_dir: StateDir, *, fresh: bool = False) -> PlanResult:
    inputs, problems = rig.inputs, Problems()
    rig.check_prices(problems)
    with problems.collect():
        searches = outlooks(rig)
    problems.raise_any()
    state, parts = StateFolder.choose(state_dir, inputs.folder), live_parts(rig)
    base_id = present_run_id(rig, parts, state)
    run = latest_numbered(state, base_id, fresh=fresh)
    paid, look, repeated = Paid(), 1, 0
    with storage_errors(state):
        totals = replay(JournalReader(run.journal)) if run.journal.exists() else Totals()
        if is_set_up(state):
            reuse = not is_fresh(run, base_id, asked=fresh)
            with reading(run) as store:
                paid, look = already_paid(rig, store, totals, reuse=reuse), next_look(inputs, store, totals)
            repeated = repeated_search(rig, parts, run) if searches and reuse and not totals.begin else 0
    totals.caps = caps_of(inputs.spec.budget)
    left = {cap: max(float(limit - totals.used[cap]), 0) for cap, limit in totals.caps.items()}
    forecast, largest = Forecast(rig), [search.most for search in searches]
    usual = [_NO_WORK if repeated else search.expected for search in searches]
    expected = most = Load()
    if not is_decided(totals):
        expected = _load(rig, forecast, usual, paid.likely, worst=False)
        most = _load(rig, forecast, largest, paid.surely, worst=True)
        _warn_of_gate(rig, look)
        if searches:
            _warn_of_no_search(rig, run, totals, searches)
        else:
            _warn_of_pause(rig, expected, left)
    dearest = _dearest_call(rig, forecast, largest)
    calls, cost = _within_caps(expected, most, left, paid.likely + repeated, dearest)
    cases: dict[str, int] = {split: len(inputs.split(split)) for split in (*SPLITS, inputs.ranking_split)}
    return PlanResult(run.id, cases, calls, cost, smallest_gain(inputs, look), rig.notify.said)


def _proposals(rig: Rig, works: Sequence[Work], *, worst: bool) -> Iterator[tuple[Load, int]]:
    """One request to each proposer, and how many there are."""
    for stage, work in zip(rig.stages, works, strict=True):
        if stage.proposer:
            reply_tokens = (rig.inputs.baseline.size + work.added_bytes) / BYTES_A_TOKEN + 100
            one = model_load("proposal", stage.proposer, work.proposal_bytes, reply_tokens, worst=worst)
            yield one, work.proposals


def _dearest_call(rig: Rig, forecast: Forecast, works: Sequence[Work]) -> float:
    """No call costs more than a whole case, or a proposal, at its worst."""
    cases = (
        forecast.case(p.candidate, p.added_bytes, worst=True) for p in _parts(rig.inputs, works, worst=True)
    )
    proposals = (one for one, _ in _proposals(rig, works, worst=True))
    return max(load["max_cost_usd"] for load in (*cases, *proposals))


def _load(rig: Rig, forecast: Forecast, works: Sequence[Work], paid_units: int, *, worst: bool) -> Load:
    parts = list(_parts(rig.inputs, works, worst=worst))
    load = sum((forecast.case(p.candidate, p.added_bytes, worst=worst) * p.cases for p in parts), Load())
    load = sum((one * count for one, count in _proposals(rig, works, worst=worst)), load)
    # Which units are paid for is not known for a search, so each is taken to be of the cheapest kind.
    cheapest = min(
        (forecast.subject(c, worst=worst) for c in rig.inputs.written), key=lambda x: x["max_cost_usd"]
    )
    load += cheapest * -(paid_units / len(rig.drivers))
    return Load({cap: max(amount, 0) for cap, amount in load.amounts.items()})


def _within_caps(
    expected: Load, most: Load, left: Mapping[str, float], reusable: int, dearest_call: float
) -> tuple[PlannedCalls, PlannedCost]:
    by_role = sum(min(most[cap], left.get(cap, math.inf)) for cap in (*CAP_OF_ROLE.values(), UNCAPPED_CALLS))
    most_calls = round(min(by_role, left.get("max_calls", math.inf)))
    share = min([1.0, *(room / expected[cap] for cap, room in left.items() if expected[cap] > 0)])
    calls = PlannedCalls(min(round(expected["max_calls"] * share), most_calls), most_calls, reusable)
    if most["max_unpriced_calls"] >= 0.5:
        return calls, PlannedCost(None, left.get("max_cost_usd"))
    most_cost = min(most["max_cost_usd"], most_calls * dearest_call, left.get("max_cost_usd", math.inf))
    return calls, PlannedCost(round(min(expected["max_cost_usd"] * share, most_cost), 9), round(most_cost, 9))


def _warn_of_gate(rig: Rig, look: int) -> None:
    promotion = rig.inputs.spec.promotion
    if warning := small_test_warning(rig.inputs, look):
        rig.notify(warning)
    if risk(promotion, look) < risk(promotion, 1):
        rig.notify(f"A new finalist is look {look} at these test cases, so the gate asks for more evidence.")


def _warn_of_no_search(rig: Rig, run: RunFolder, totals: Totals, searches: Sequence[Outlook]) -> None:
    """By the check that the run itself makes first, unless it has passed or must measure something."""
    pacer = Pacer(rig, run.id, totals, Evidence(()), lambda: totals.running_ms / 1000)
    if ("round", "0") in totals.decisions or pacer.pilot():
        return
    if short := budget_shortfall(rig, pacer, searches, rig.inputs.baseline):
        rig.notify(f"The run will pause at once. {short}")


def _warn_of_pause(rig: Rig, expected: Load, left: Mapping[str, float]) -> None:
    for cap, room in left.items():
        if expected[cap] > room:
            rig.notify(
                f"The run is likely to pause: it needs about {cap_amount(cap, expected[cap])} more of "
                f"`budget.{cap}`, and {cap_amount(cap, room)} is left."
            )
