"""lux from Python. Each function does what the command of that name does, and returns what `--json` prints.

A run that pauses is a result, with `status == "paused"`. Bad input raises `lux.InputError`.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, TypeVar, Unpack

from lux.core.errors import InputError, suggest
from lux.engine import applying, auditing, comparing, diffing, evaluating, planning, showing, tuning
from lux.engine.applying import ApplyResult
from lux.engine.auditing import AuditResult
from lux.engine.blocking import run_blocking
from lux.engine.callback import OnUnit, UnitCallback, with_callbacks
from lux.engine.comparing import CompareResult
from lux.engine.diffing import DiffResult
from lux.engine.evaluating import Selection
from lux.engine.loading import Source, load
from lux.engine.locators import locate_run
from lux.engine.observer import Notices, Observer
from lux.engine.planning import PlanResult
from lux.engine.results import EvalResult, Outcome, RunResult
from lux.engine.runs import StateDir, first_record, kind_of, latest_run
from lux.engine.session import Brake, Opening
from lux.engine.showing import ShowResult
from lux.engine.sides import read_side
from lux.reports.reporters import Report, make_report
from lux.spec.campaign import Campaign
from lux.store.folder import RunFolder, StateFolder

if TYPE_CHECKING:
    from lux.engine.diagnosing import Diagnosis
    from lux.engine.regrading import GradeResult, Regrading

Result = TypeVar("Result", bound=Outcome)
Names = str | Sequence[str]


class Options(TypedDict, total=False):
    state_dir: StateDir
    fresh: bool
    observer: Observer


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


class GradeOptions(TypedDict, total=False):
    campaign: Source | None
    candidate: Names
    split: Names
    state_dir: StateDir
    observer: Observer


class DiagnoseOptions(Options, total=False):
    candidate: str | None
    split: Names
    max_calls: int
    skip_judge: bool


def run(campaign: Source, **options: Unpack[RunOptions]) -> RunResult:
    """Run the campaign, or go on with it if it was begun."""
    opening = open_run(campaign, **options)
    return _raising_interrupt(conduct_run(opening, extend=options.get("extend", False)))


async def run_async(campaign: Source, **options: Unpack[RunOptions]) -> RunResult:
    opening = await asyncio.to_thread(open_run, campaign, **options)
    return await with_callbacks(opening, tuning.tune(opening, extend=options.get("extend", False)))


def resume(
    run: Source,
    *,
    state_dir: StateDir = None,
    observer: Observer | None = None,
    on_unit: OnUnit | None = None,
) -> RunResult | EvalResult:
    """Go on from the run's own snapshot."""
    return _raising_interrupt(conduct_resumed(run, state_dir, observer, on_unit))


async def resume_async(
    run: Source,
    *,
    state_dir: StateDir = None,
    observer: Observer | None = None,
    on_unit: OnUnit | None = None,
) -> RunResult | EvalResult:
    notify = _notices(observer, on_unit, brake := Brake())
    opening, work = await asyncio.to_thread(_reopened, run, state_dir, notify, brake)
    return await with_callbacks(opening, work())


def evaluate(campaign: Source, **options: Unpack[EvalOptions]) -> EvalResult:
    """Score one candidate, with no search."""
    return _raising_interrupt(conduct_eval(open_eval(campaign, **options)))


async def evaluate_async(campaign: Source, **options: Unpack[EvalOptions]) -> EvalResult:
    opening = await asyncio.to_thread(open_eval, campaign, **options)
    return await with_callbacks(opening, evaluating.evaluate(opening))


def plan(campaign: Source, *, state_dir: StateDir = None, fresh: bool = False) -> PlanResult:
    """What a run would take. Spends nothing."""
    return planning.plan(load(campaign, Notices(Observer()), state_dir), state_dir, fresh=fresh)


async def plan_async(campaign: Source, *, state_dir: StateDir = None, fresh: bool = False) -> PlanResult:
    return await asyncio.to_thread(plan, campaign, state_dir=state_dir, fresh=fresh)


def audit(run: Source, *, state_dir: StateDir = None, by: Names = (), head: str | None = None) -> AuditResult:
    """Verify a run and total its spend. Damage is a result, with `ok` false."""
    return auditing.audit(_run_folder(run, state_dir), list(dict.fromkeys(_listed(by))), head)


async def audit_async(
    run: Source, *, state_dir: StateDir = None, by: Names = (), head: str | None = None
) -> AuditResult:
    return await asyncio.to_thread(audit, run, state_dir=state_dir, by=by, head=head)


def report(
    run: Source,
    format: str | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    test_cases: bool = False,
    state_dir: StateDir = None,
) -> Report:
    """Write a run up, ended or not. The result's `text` is the report, which also goes to `output`."""
    return make_report(_run_folder(run, state_dir), format, output, test_cases=test_cases)


def grade(run: Source, **options: Unpack[GradeOptions]) -> GradeResult:
    """Grade a run's stored replies with the campaign's present assertions and judge."""
    return _raising_interrupt(conduct_grade(run, **options))


def diagnose(run: Source, **options: Unpack[DiagnoseOptions]) -> Diagnosis:
    """Group a run's failures by cause."""
    if (result := conduct_diagnosis(run, **options)).status == "interrupted":
        raise KeyboardInterrupt
    return result


def conduct_grade(run: Source, **options: Unpack[GradeOptions]) -> GradeResult:
    from lux.engine.regrading import open_regrading

    _refuse_unknown(options, GradeOptions.__optional_keys__)
    folder, notify = (
        _run_folder(run, options.get("state_dir")),
        Notices(options.get("observer") or Observer()),
    )
    campaign = options.get("campaign") or (run if isinstance(run, Campaign) else None)
    chosen = _listed(options.get("candidate", ())), _listed(options.get("split", ()))
    return _regraded(open_regrading(folder, notify, campaign, *chosen))


def _regraded(regrading: Regrading) -> GradeResult:
    from lux.engine.regrading import regrade

    return run_blocking(lambda: regrade(regrading), regrading.opening.brake)


def conduct_diagnosis(run: Source, **options: Unpack[DiagnoseOptions]) -> Diagnosis:
    from lux.engine import diagnosing

    _refuse_unknown(options, DiagnoseOptions.__optional_keys__)
    inquiry = diagnosing.Inquiry(
        options.get("candidate"),
        _listed(options.get("split", ())),
        options.get("max_calls", diagnosing.USUAL_CALLS),
        options.get("skip_judge", False),
        options.get("fresh", False),
    )
    notify = Notices(options.get("observer") or Observer())
    return diagnosing.diagnose(_run_folder(run, options.get("state_dir")), inquiry, notify)


def compare(
    a: Source | Outcome,
    b: Source | Outcome,
    *,
    significant: bool = False,
    candidate_a: str | None = None,
    candidate_b: str | None = None,
    state_dir: StateDir = None,
) -> CompareResult:
    """What changed from A to B. Either may also be a JSON report, or what `evaluate` or `run` returned."""
    before, after = (
        read_side(
            _run_folder(side, state_dir) if isinstance(side, Campaign | Outcome) else side, id, state_dir
        )
        for side, id in ((a, candidate_a), (b, candidate_b))
    )
    return comparing.compare(before, after, significant=significant)


async def compare_async(
    a: Source | Outcome,
    b: Source | Outcome,
    *,
    significant: bool = False,
    candidate_a: str | None = None,
    candidate_b: str | None = None,
    state_dir: StateDir = None,
) -> CompareResult:
    return await asyncio.to_thread(
        compare,
        a,
        b,
        significant=significant,
        candidate_a=candidate_a,
        candidate_b=candidate_b,
        state_dir=state_dir,
    )


def show(locator: str, *, state_dir: StateDir = None) -> ShowResult:
    """One unit in full."""
    return showing.show(locator, state_dir)


def diff(run: Source | Outcome, *, candidate: str | None = None, state_dir: StateDir = None) -> DiffResult:
    """The winner against the baseline."""
    return diffing.diff(_run_folder(run, state_dir, prefer_tuning=True), candidate)


def apply(
    run: Source | Outcome,
    *,
    candidate: str | None = None,
    dry_run: bool = False,
    undo: bool = False,
    state_dir: StateDir = None,
) -> ApplyResult:
    """Write the winner to the subject's files, or with `undo` take back the latest that was written."""
    if undo and candidate:
        raise InputError("`--undo` takes back the latest apply, whichever it was. Leave out `--candidate`.")
    folder = _run_folder(run, state_dir, prefer_tuning=True)
    if not undo:
        return applying.apply(folder, candidate, dry_run=dry_run)
    # A campaign may have a newer run than the one that was applied.
    names_run = isinstance(run, Outcome) or (not isinstance(run, Campaign) and Path(run).name == folder.id)
    campaign = first_record(folder).get("campaign")
    return applying.undo(folder.state, campaign, folder.id if names_run else None, dry_run=dry_run)


def open_run(campaign: Source, **options: Unpack[RunOptions]) -> Opening:
    _refuse_unknown(options, RunOptions.__optional_keys__)
    notify = _notices(options.get("observer"), options.get("on_unit"), brake := Brake())
    rig = load(campaign, notify, options.get("state_dir"))
    fresh, extend = options.get("fresh", False), options.get("extend", False)
    return tuning.opening_for(rig, options.get("state_dir"), brake, fresh=fresh, extend=extend)


def open_eval(campaign: Source, **options: Unpack[EvalOptions]) -> Opening:
    _refuse_unknown(options, EvalOptions.__optional_keys__)
    selection = Selection(
        options.get("candidate") or Selection.candidate,
        _listed(options.get("split", ())),
        _listed(options.get("profile", ())),
        _listed(options.get("case", ())),
        _listed(options.get("tag", ())),
        options.get("repeat"),
        options.get("skip_judge", False),
        options.get("stop_on_pass", False),
    )
    state_dir = options.get("state_dir")
    notify = _notices(options.get("observer"), options.get("on_unit"), brake := Brake())
    rig = load(campaign, notify, state_dir, skip_judge=selection.skip_judge)
    rig = evaluating.narrowed(rig, selection, state_dir)
    return tuning.opening_for(rig, state_dir, brake, fresh=options.get("fresh", False))


def conduct_run(opening: Opening, *, extend: bool = False) -> RunResult:
    return run_blocking(lambda: with_callbacks(opening, tuning.tune(opening, extend=extend)), opening.brake)


def conduct_eval(opening: Opening) -> EvalResult:
    return run_blocking(lambda: with_callbacks(opening, evaluating.evaluate(opening)), opening.brake)


def conduct_resumed(
    run: Source, state_dir: StateDir, observer: Observer | None, on_unit: OnUnit | None = None
) -> RunResult | EvalResult:
    notify = _notices(observer, on_unit, brake := Brake())
    opening, work = _reopened(run, state_dir, notify, brake)
    return run_blocking(lambda: with_callbacks(opening, work()), opening.brake)


def _reopened(
    run: Source, state_dir: StateDir, notify: Notices, brake: Brake
) -> tuple[Opening, Callable[[], Awaitable[RunResult | EvalResult]]]:
    folder = _run_folder(run, state_dir)
    if kind_of(folder) == "diagnose":
        raise InputError(f"{folder.id} records a diagnosis. Go on with the same `lux diagnose` command.")
    if kind_of(folder) == "grade":
        from lux.engine.regrading import regrade, reopen_regrading

        regrading = reopen_regrading(folder, notify)
        regrading = replace(regrading, opening=replace(regrading.opening, brake=brake))
        return regrading.opening, lambda: regrade(regrading)
    opening = tuning.opening_from_snapshot(folder, notify, brake)
    return opening, lambda: evaluating.evaluate(opening) if opening.rig.inputs.scope else tuning.tune(opening)


def _notices(observer: Observer | None, on_unit: OnUnit | None, brake: Brake) -> Notices:
    observer = observer or Observer()
    return Notices(observer if on_unit is None else UnitCallback(on_unit, observer, brake))


def _run_folder(run: Source | Outcome, state_dir: StateDir, *, prefer_tuning: bool = False) -> RunFolder:
    if isinstance(run, Campaign):
        return latest_run(StateFolder.choose(state_dir, Path.cwd()), run.id, prefer_tuning=prefer_tuning)
    name = run.run_dir if isinstance(run, Outcome) else run
    return locate_run(os.fspath(name), state_dir, prefer_tuning=prefer_tuning)


def _raising_interrupt(result: Result) -> Result:
    """The calls in flight have settled, so Ctrl-C can now stop the caller too."""
    if result.status == "interrupted":
        raise KeyboardInterrupt
    return result


def _listed(names: Names) -> Sequence[str]:
    return (names,) if isinstance(names, str) else tuple(names)


def _refuse_unknown(options: Mapping[str, object], known: frozenset[str]) -> None:
    for name in options.keys() - known:
        raise InputError(f"Unknown option `{name}`. {suggest(name, sorted(known))}")
