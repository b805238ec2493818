"""Use what a run has stored. Nothing here calls a model."""

from __future__ import annotations

import asyncio
import os
from pathlib import Path

from lux.api.arguments import Names, listed, run_folder
from lux.core.errors import InputError
from lux.engine.evaluation import comparing
from lux.engine.evaluation.comparing import CompareResult
from lux.engine.evaluation.sides import read_side
from lux.engine.results import Outcome
from lux.engine.setup.loading import Source
from lux.engine.shipping import applying, diffing
from lux.engine.shipping.applying import ApplyResult
from lux.engine.shipping.diffing import DiffResult
from lux.engine.stored import auditing, showing
from lux.engine.stored.auditing import AuditResult
from lux.engine.stored.runs import StateDir, first_record
from lux.engine.stored.showing import ShowResult
from lux.reports.reporters import Report, make_report
from lux.spec.campaign import Campaign


def audit(
    run: Source | Outcome, *, state_dir: StateDir = None, by: Names = (), head: str | None = None
) -> AuditResult:
    """Verify a run and total its spend. Damage is a result, with `ok` false."""
    return auditing.audit(run_folder(run, state_dir), list(dict.fromkeys(listed(by))), head)


async def audit_async(
    run: Source | Outcome, *, state_dir: StateDir = None, by: Names = (), head: str | None = None
) -> AuditResult:
    return await asyncio.to_thread(audit, run, state_dir=state_dir, by=by, head=head)


def report(
    run: Source | Outcome,
    format: str | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    test_cases: bool = False,
    state_dir: StateDir = None,
) -> Report:
    """Write a run up, ended or not. The result's `text` is the report, which also goes to `output`."""
    return make_report(run_folder(run, state_dir), format, output, test_cases=test_cases)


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
        read_side(side if isinstance(side, str | os.PathLike) else run_folder(side, state_dir), id, state_dir)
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
    return diffing.diff(run_folder(run, state_dir, prefer_tuning=True), candidate)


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
    folder = run_folder(run, state_dir, prefer_tuning=True)
    if not undo:
        return applying.apply(folder, candidate, dry_run=dry_run)
    # A campaign may have a newer run than the one that was applied.
    names_run = isinstance(run, Outcome) or (not isinstance(run, Campaign) and Path(run).name == folder.id)
    campaign = first_record(folder).get("campaign")
    return applying.undo(folder.state, campaign, folder.id if names_run else None, dry_run=dry_run)
