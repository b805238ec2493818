"""Tune prompts and agent skills. These names are imported on first use, so that the command starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING

from lux.core.version import __version__

if TYPE_CHECKING:
    from lux.api import (
        audit,
        audit_async,
        diagnose,
        evaluate,
        evaluate_async,
        grade,
        plan,
        plan_async,
        report,
        resume,
        run,
        run_async,
    )
    from lux.core.errors import InputError, IntegrityError, LuxError, Paused, RunBusy
    from lux.core.money import Usage
    from lux.core.plain import to_json
    from lux.core.replies import Reply
    from lux.drivers.python import Task
    from lux.engine.annotating import annotate
    from lux.engine.auditing import AuditResult
    from lux.engine.observer import Observer
    from lux.engine.planning import PlanResult
    from lux.engine.results import EvalResult, RunResult
    from lux.grading.grade import Grade, Run
    from lux.spec.campaign import Campaign

_HOMES = {
    "lux.api": "audit audit_async diagnose evaluate evaluate_async grade plan plan_async report resume run run_async",
    "lux.core.errors": "InputError IntegrityError LuxError Paused RunBusy",
    "lux.core.money": "Usage",
    "lux.core.replies": "Reply",
    "lux.drivers.python": "Task",
    "lux.engine.annotating": "annotate",
    "lux.engine.auditing": "AuditResult",
    "lux.engine.observer": "Observer",
    "lux.engine.planning": "PlanResult",
    "lux.engine.results": "EvalResult RunResult",
    "lux.core.plain": "to_json",
    "lux.grading.grade": "Grade Run",
    "lux.spec.campaign": "Campaign",
}
__all__ = [
    "AuditResult", "Campaign", "EvalResult", "Grade", "InputError", "IntegrityError", "LuxError", "Observer",
    "Paused", "PlanResult", "Reply", "Run", "RunBusy", "RunResult", "Task", "Usage", "__version__", "audit",
    "audit_async", "evaluate", "evaluate_async", "plan", "plan_async", "report", "resume", "run", "run_async",
    "to_json",
    "annotate", "diagnose", "grade",
]  # fmt: skip


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'lux' has no attribute {name!r}")
