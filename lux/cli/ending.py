"""Show how a run or an evaluation ended, and choose the exit code."""

from __future__ import annotations

from dataclasses import replace

import click

from lux.cli.output import Output
from lux.engine.judges.regrading import GradeResult
from lux.engine.results import EvalResult, RunResult
from lux.engine.stored.locators import locator_prefix
from lux.reports.regrade import grade_screen
from lux.reports.summary import eval_screen, run_screen


def finish(
    output: Output,
    result: RunResult | EvalResult,
    *,
    require_promotion: bool = False,
    failures_seen: bool = False,
) -> int:
    if isinstance(result, GradeResult):
        output.show(result, lambda: grade_screen(result))
        failed = bool(result.summary.failed)
    elif isinstance(result, EvalResult):
        data = _with_usable_locators(result) if output.as_json else result
        output.show(
            data, lambda: eval_screen(result, locator_prefix(result.run_dir), failures_seen=failures_seen)
        )
        failed = bool(result.summary.failed)
    else:
        output.show(result, lambda: run_screen(result))
        failed = require_promotion and not (result.decision and result.decision.outcome == "promoted")
    return exit_code(result.status, failed=failed)


def exit_code(status: str, *, failed: bool = False) -> int:
    return {"paused": 3, "interrupted": 130}.get(status, int(failed))


def _with_usable_locators(result: EvalResult) -> EvalResult:
    """`lux show` must find them from this folder, given the same `--state-dir`."""
    prefix = locator_prefix(result.run_dir, click.get_current_context().params.get("state_dir"))
    units = (replace(unit, locator=prefix + unit.locator) if prefix else unit for unit in result.results)
    return replace(result, results=tuple(units))
