"""Plan, run, resume and evaluate. The commands use `conduct_…`, where an interruption is a result."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Unpack

from lux.api.arguments import Names, Options, listed, raising_interrupt, refuse_unknown, run_folder
from lux.core.errors import InputError
from lux.engine.campaign import planning, tuning
from lux.engine.campaign.planning import PlanResult
from lux.engine.evaluation import evaluating
from lux.engine.evaluation.evaluating import Selection
from lux.engine.results import EvalResult, Outcome, RunResult
from lux.engine.running.blocking import run_blocking
from lux.engine.running.callback import OnUnit, UnitCallback, with_callbacks
from lux.engine.running.observer import Notices, Observer
from lux.engine.running.session import Brake, Opening
from lux.engine.setup.loading import Source, load
from lux.engine.stored.runs import StateDir, kind_of


class RunOptions(Options, total=False):
    extend: bool
    on_unit: OnUnit


class EvalOptions(Options, total=False):
    candidate: str
    split: Names
    profile: Names
    case: Names
    tag: Names
    repeat: int | None
    skip_judge: bool
    stop_on_pass: bool
    on_unit: OnUnit


def plan(campaign: Source, *, state_dir: StateDir = None, fresh: bool = False) -> PlanResult:
    """What a run would take. Spends nothing."""
    return planning.plan(load(campaign, Notices(Observer()), state_dir), state_dir, fresh=fresh)


async def plan_async(campaign: Source, *, state_dir: StateDir = None, fresh: bool = False) -> PlanResult:
    return await asyncio.to_thread(plan, campaign, state_dir=state_dir, fresh=fresh)


def run(campaign: Source, **options: Unpack[RunOptions]) -> RunResult:
    """Run the campaign, or go on with it if it was begun."""
    opening = open_run(campaign, **options)
    return raising_interrupt(conduct_run(opening, extend=options.get("extend", False)))


async def run_async(campaign: Source, **options: Unpack[RunOptions]) -> RunResult:
    opening = await asyncio.to_thread(open_run, campaign, **options)
    return await with_callbacks(opening, tuning.tune(opening, extend=options.get("extend", False)))


def open_run(campaign: Source, **options: Unpack[RunOptions]) -> Opening:
    refuse_unknown(options, RunOptions.__optional_keys__)
    notify = _notices(options.get("observer"), options.get("on_unit"), brake := Brake())
    rig = load(campaign, notify, options.get("state_dir"))
    fresh, extend = options.get("fresh", False), options.get("extend", False)
    return tuning.opening_for(rig, options.get("state_dir"), brake, fresh=fresh, extend=extend)


def conduct_run(opening: Opening, *, extend: bool = False) -> RunResult:
    return run_blocking(lambda: with_callbacks(opening, tuning.tune(opening, extend=extend)), opening.brake)


def evaluate(campaign: Source, **options: Unpack[EvalOptions]) -> EvalResult:
    """Score one candidate, with no search."""
    return raising_interrupt(conduct_eval(open_eval(campaign, **options)))


async def evaluate_async(campaign: Source, **options: Unpack[EvalOptions]) -> EvalResult:
    opening = await asyncio.to_thread(open_eval, campaign, **options)
    return await with_callbacks(opening, evaluating.evaluate(opening))


def open_eval(campaign: Source, **options: Unpack[EvalOptions]) -> Opening:
    refuse_unknown(options, EvalOptions.__optional_keys__)
    selection = Selection(
        options.get("candidate") or Selection.candidate,
        listed(options.get("split", ())),
        listed(options.get("profile", ())),
        listed(options.get("case", ())),
        listed(options.get("tag", ())),
        options.get("repeat"),
        options.get("skip_judge", False),
        options.get("stop_on_pass", False),
    )
    state_dir = options.get("state_dir")
    notify = _notices(options.get("observer"), options.get("on_unit"), brake := Brake())
    rig = load(campaign, notify, state_dir, skip_judge=selection.skip_judge)
    rig = evaluating.narrowed(rig, selection, state_dir)
    return tuning.opening_for(rig, state_dir, brake, fresh=options.get("fresh", False))


def conduct_eval(opening: Opening) -> EvalResult:
    return run_blocking(lambda: with_callbacks(opening, evaluating.evaluate(opening)), opening.brake)


def resume(
    run: Source | Outcome,
    *,
    state_dir: StateDir = None,
    observer: Observer | None = None,
    on_unit: OnUnit | None = None,
) -> RunResult | EvalResult:
    """Go on from the run's own snapshot."""
    return raising_interrupt(conduct_resumed(run, state_dir, observer, on_unit))


async def resume_async(
    run: Source | Outcome,
    *,
    state_dir: StateDir = None,
    observer: Observer | None = None,
    on_unit: OnUnit | None = None,
) -> RunResult | EvalResult:
    notify = _notices(observer, on_unit, brake := Brake())
    opening, work = await asyncio.to_thread(_reopened, run, state_dir, notify, brake)
    return await with_callbacks(opening, work())


def conduct_resumed(
    run: Source | Outcome, state_dir: StateDir, observer: Observer | None, on_unit: OnUnit | None = None
) -> RunResult | EvalResult:
    notify = _notices(observer, on_unit, brake := Brake())
    opening, work = _reopened(run, state_dir, notify, brake)
    return run_blocking(lambda: with_callbacks(opening, work()), opening.brake)


def _reopened(
    run: Source | Outcome, state_dir: StateDir, notify: Notices, brake: Brake
) -> tuple[Opening, Callable[[], Awaitable[RunResult | EvalResult]]]:
    folder = run_folder(run, state_dir)
    if kind_of(folder) == "diagnose":
        raise InputError(f"{folder.id} records a diagnosis. Go on with the same `lux diagnose` command.")
    if kind_of(folder) == "grade":
        from lux.engine.judges.regrading import regrade, reopen_regrading

        regrading = reopen_regrading(folder, notify)
        regrading = replace(regrading, opening=replace(regrading.opening, brake=brake))
        return regrading.opening, lambda: regrade(regrading)
    opening = tuning.opening_from_snapshot(folder, notify, brake)
    return opening, lambda: evaluating.evaluate(opening) if opening.rig.inputs.scope else tuning.tune(opening)


def _notices(observer: Observer | None, on_unit: OnUnit | None, brake: Brake) -> Notices:
    observer = observer or Observer()
    return Notices(observer if on_unit is None else UnitCallback(on_unit, observer, brake))
