"""Show how a run or an evaluation ended, and choose the exit code."""

from __future__ import annotations

from lux.cli.output import Output
from lux.engine.regrading import GradeResult
from lux.engine.results import EvalResult, RunResult
from lux.reports.regrade import grade_screen
from lux.reports.summary import eval_screen, run_screen


def finish(output: Output, result: RunResult | EvalResult, *, require_promotion: bool = False) -> int:
    if isinstance(result, GradeResult):
        output.show(result, lambda: grade_screen(result))
        failed = bool(result.summary.failed)
    elif isinstance(result, EvalResult):
        output.show(result, lambda: eval_screen(result))
        failed = bool(result.summary.failed)
    else:
        output.show(result, lambda: run_screen(result))
        failed = require_promotion and not (result.decision and result.decision.outcome == "promoted")
    return {"paused": 3, "interrupted": 130}.get(result.status, int(failed))
