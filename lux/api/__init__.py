"""lux from Python. Each function does what the command of that name does, and returns what `--json` prints.

A run that pauses is a result, with `status == "paused"`. Bad input raises `lux.InputError`.
"""

from lux.api.reviewing import conduct_diagnosis, conduct_grade, diagnose, grade
from lux.api.running import (
    conduct_eval,
    conduct_resumed,
    conduct_run,
    evaluate,
    evaluate_async,
    open_eval,
    open_run,
    plan,
    plan_async,
    resume,
    resume_async,
    run,
    run_async,
)
from lux.api.using import apply, audit, audit_async, compare, compare_async, diff, report, show

__all__ = [
    "apply",
    "audit",
    "audit_async",
    "compare",
    "compare_async",
    "conduct_diagnosis",
    "conduct_eval",
    "conduct_grade",
    "conduct_resumed",
    "conduct_run",
    "diagnose",
    "diff",
    "evaluate",
    "evaluate_async",
    "grade",
    "open_eval",
    "open_run",
    "plan",
    "plan_async",
    "report",
    "resume",
    "resume_async",
    "run",
    "run_async",
    "show",
]
