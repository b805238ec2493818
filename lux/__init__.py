"""Tune prompts and agent skills. These names are imported on first use, so that the command starts fast."""

from importlib import import_module
from typing import TYPE_CHECKING

from lux.core.version import __version__

if TYPE_CHECKING:
    from lux.api import (
        apply,
        audit,
        audit_async,
        compare,
        compare_async,
        diagnose,
        diff,
        evaluate,
        evaluate_async,
        grade,
        plan,
        plan_async,
        report,
        resume,
        resume_async,
        run,
        run_async,
        show,
    )
    from lux.core.errors import InputError, IntegrityError, LuxError, Paused, RunBusy
    from lux.core.money import Usage
    from lux.core.plain import to_json
    from lux.core.replies import Reply
    from lux.drivers.python import Task
    from lux.engine.campaign.planning import PlanResult
    from lux.engine.evaluation.comparing import CompareResult
    from lux.engine.judges.annotating import annotate
    from lux.engine.results import EvalResult, RunResult, UnitResult
    from lux.engine.running.observer import Observer
    from lux.engine.shipping.applying import ApplyResult
    from lux.engine.shipping.diffing import DiffResult
    from lux.engine.stored.auditing import AuditResult
    from lux.engine.stored.showing import ShowResult
    from lux.grading.grade import Grade, Run
    from lux.spec.campaign import Campaign

_HOMES = {
    "lux.api": (
        "apply audit audit_async compare compare_async diagnose diff evaluate evaluate_async grade "
        "plan plan_async report resume resume_async run run_async show"
    ),
    "lux.core.errors": "InputError IntegrityError LuxError Paused RunBusy",
    "lux.core.money": "Usage",
    "lux.core.replies": "Reply",
    "lux.drivers.python": "Task",
    "lux.engine.judges.annotating": "annotate",
    "lux.engine.stored.auditing": "AuditResult",
    "lux.engine.running.observer": "Observer",
    "lux.engine.campaign.planning": "PlanResult",
    "lux.engine.results": "EvalResult RunResult UnitResult",
    "lux.engine.shipping.applying": "ApplyResult",
    "lux.engine.evaluation.comparing": "CompareResult",
    "lux.engine.shipping.diffing": "DiffResult",
    "lux.engine.stored.showing": "ShowResult",
    "lux.core.plain": "to_json",
    "lux.grading.grade": "Grade Run",
    "lux.spec.campaign": "Campaign",
}
__all__ = [
    "ApplyResult", "AuditResult", "Campaign", "CompareResult", "DiffResult", "EvalResult", "Grade",
    "InputError", "IntegrityError", "LuxError", "Observer", "Paused", "PlanResult", "Reply", "Run",
    "RunBusy", "RunResult", "ShowResult", "Task", "UnitResult", "Usage", "__version__", "annotate", "apply",
    "audit", "audit_async", "compare", "compare_async", "diagnose", "diff", "evaluate", "evaluate_async",
    "grade", "plan", "plan_async", "report", "resume", "resume_async", "run", "run_async", "show",
    "to_json",
]  # fmt: skip


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'lux' has no attribute {name!r}")
