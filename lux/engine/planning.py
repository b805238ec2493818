"""`lux plan`: what a run would take, without spending or storing anything."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from lux.cases.case import SPLITS, Split
from lux.core.errors import Problems
from lux.engine.forecast import BYTES_A_TOKEN, UNCAPPED_CALLS, Forecast, Load, model_load
from lux.engine.identity import live_parts
from lux.engine.inputs import Inputs
from lux.engine.outgrown import present_run_id
from lux.engine.rig import Rig
from lux.engine.runs import StateDir, is_fresh, latest_numbered
from lux.engine.searching import cap_amount, outlooks
from lux.ledger.journal import JournalReader
from lux.ledger.ledger import caps_of
from lux.ledger.totals import CAP_OF_ROLE, Totals, replay
from lux.search.workbench import Outlook, Work
from lux.stats.power import detectable_gain
from lux.store.database import is_set_up, storage_errors
from lux.store.folder import RunFolder, StateFolder
from lux.store.store import Store
from lux.subjects.candidate import Candidate

# Tuning seldom gains more than this, so a test split that needs more will seldom confirm anything.
_LIKELY_GAIN = 0.2
# With racing, about this share of the validation cases is scored for a candidate that does not win.
_RACED_SHARE = 0.6
_FIRST_BARRIER = 16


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


def smallest_gain(inputs: Inputs) -> float | None:
    promotion, clusters = inputs.spec.promotion, len(inputs.clusters("test"))
    method = promotion.confidence.method
    alpha = (1 - promotion.confidence.level) / promotion.top_k
    if not clusters or promotion.metric not in ("score", "pass_rate"):
        return None
    margin = detectable_gain(clusters, alpha, "dirichlet" if method == "auto" else method)
    # What must be shown is the distance from `min_gain`, so the answer may be negative for "no worse than".
    return (
        None if margin is None or margin + promotion.min_gain > 1 else round(margin + promotion.min_gain, 6)
    )


def small_test_warning(inputs: Inputs) -> str | None:
    clusters, promotion = len(inputs.clusters("test")), inputs.spec.promotion
    if not inputs.variants and not inputs.spec.optimizer:
        return None
    if not clusters:
        return "There is no test split, so the run names a finalist and promotes nothing."
    gain = smallest_gain(inputs)
    if promotion.metric not in ("score", "pass_rate") or (
        gain is not None and gain - promotion.min_gain <= _LIKELY_GAIN
    ):
        return None
    can = (
        "is too small to confirm any gain"
        if gain is None
        else f"is small: it can only confirm a gain of about {gain * 100:.0f} points or more"
    )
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
    raced = inputs.spec.racing and not worst and len(inputs.clusters(inputs.ranking_split)) > _FIRST_BARRIER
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
    if warning := small_test_warning(inputs):
        rig.notify(warning)
    base_id = present_run_id(rig, live_parts(rig), StateFolder.choose(state_dir, inputs.folder))
    run = latest_numbered(StateFolder.choose(state_dir, inputs.folder), base_id, fresh=fresh)
    with storage_errors(run.state):
        totals = replay(JournalReader(run.journal)) if run.journal.exists() else Totals()
        reuse = not is_fresh(run, base_id, asked=fresh)
        paid = _already_paid(rig, run, totals, reuse=reuse) if is_set_up(run.state) else _Paid(0, 0)
    forecast = Forecast(rig)
    expected = _load(rig, forecast, [search.expected for search in searches], paid.likely, worst=False)
    most = _load(rig, forecast, [search.most for search in searches], paid.surely, worst=True)
    left = {
        cap: max(float(limit - totals.used[cap]), 0) for cap, limit in caps_of(inputs.spec.budget).items()
    }
    if totals.last.get("status") == "completed":
        expected = most = Load()
    elif not searches:
        _warn_of_pause(rig, expected, left)
    calls, cost = _within_caps(expected, most, left, paid.likely)
    cases: dict[str, int] = {split: len(inputs.split(split)) for split in (*SPLITS, inputs.ranking_split)}
    return PlanResult(run.id, cases, calls, cost, smallest_gain(inputs), rig.notify.said)


def _load(rig: Rig, forecast: Forecast, works: Sequence[Work], paid_units: int, *, worst: bool) -> Load:
    parts = list(_parts(rig.inputs, works, worst=worst))
    load = sum((forecast.case(p.candidate, p.added_bytes, worst=worst) * p.cases for p in parts), Load())
    for stage, work in zip(rig.stages, works, strict=True):
        if stage.proposer:
            reply_tokens = (rig.inputs.baseline.size + work.added_bytes) / BYTES_A_TOKEN + 100
            one = model_load("proposal", stage.proposer, work.proposal_bytes, reply_tokens, worst=worst)
            load += one * work.proposals
    # Which units are paid for is not known for a search, so each is taken to be of the cheapest kind.
    cheapest = min(
        (forecast.subject(c, worst=worst) for c in rig.inputs.written), key=lambda x: x["max_cost_usd"]
    )
    load += cheapest * -(paid_units / len(rig.drivers))
    return Load({cap: max(amount, 0) for cap, amount in load.amounts.items()})


def _within_caps(
    expected: Load, most: Load, left: Mapping[str, float], reusable: int
) -> tuple[PlannedCalls, PlannedCost]:
    by_role = sum(min(most[cap], left.get(cap, math.inf)) for cap in (*CAP_OF_ROLE.values(), UNCAPPED_CALLS))
    most_calls = round(min(by_role, left.get("max_calls", math.inf)))
    share = min([1.0, *(room / expected[cap] for cap, room in left.items() if expected[cap] > 0)])
    calls = PlannedCalls(min(round(expected["max_calls"] * share), most_calls), most_calls, reusable)
    if most["max_unpriced_calls"] >= 0.5:
        return calls, PlannedCost(None, left.get("max_cost_usd"))
    most_cost = min(most["max_cost_usd"], left.get("max_cost_usd", math.inf))
    return calls, PlannedCost(round(min(expected["max_cost_usd"] * share, most_cost), 9), round(most_cost, 9))


def _warn_of_pause(rig: Rig, expected: Load, left: Mapping[str, float]) -> None:
    for cap, room in left.items():
        if expected[cap] > room:
            rig.notify(
                f"The run is likely to pause: it needs about {cap_amount(cap, expected[cap])} more of "
                f"`budget.{cap}`, and {cap_amount(cap, room)} is left."
            )


@dataclass(frozen=True)
class _Paid:
    likely: int
    surely: int
    """Leaves out what a run may never come to ask for."""


def _already_paid(rig: Rig, run: RunFolder, totals: Totals, *, reuse: bool) -> _Paid:
    inputs, store = rig.inputs, Store(run)

    def stored(candidate: Candidate, split: Split) -> int:
        return sum(
            store.find_result(driver.key(candidate, case, repetition), reuse=reuse) is not None
            for driver in rig.drivers.values()
            for case in inputs.split(split)
            for repetition in range(1, inputs.repetitions(split) + 1)
        )

    try:
        written = {candidate.hash for candidate in inputs.written}
        own = [unit for unit in store.units() if unit.source]
        if totals.last.get("status") == "completed":
            return _Paid(len(own), len(own))
        searched = sum(unit.split == "train" or unit.candidate not in written for unit in own)
        surely = searched + sum(stored(candidate, inputs.ranking_split) for candidate in inputs.written)
        surely += stored(inputs.baseline, "test") if inputs.variants or rig.stages else 0
        return _Paid(
            surely + max((stored(variant, "test") for variant in inputs.variants), default=0), surely
        )
    finally:
        store.close()
