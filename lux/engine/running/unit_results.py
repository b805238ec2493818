"""A unit in full, with its reply and its grades read back from the store."""

from __future__ import annotations

from urllib.parse import quote

from lux.engine.results import UnitResult
from lux.engine.running.evaluator import Job
from lux.engine.running.evidence import marks_of, result_of
from lux.grading.verdict import failure_reason, results
from lux.store.rows import Unit
from lux.store.store import Store
from lux.store.workspaces import kept_workspace


def locator(run: str, job: Job) -> str:
    return f"{run}/{job.candidate.id}/{job.profile}/{quote(job.case.id, safe='')}/{job.repetition}"


def unit_result(job: Job, unit: Unit | None, store: Store) -> UnitResult:
    case = job.case
    names = (locator(store.run, job), case.id, job.candidate.id, job.profile, job.repetition, case.split)
    if unit is None:
        return UnitResult(
            *names,
            "cancelled",
            None,
            None,
            "The run stopped before this unit ended.",
            (),
            {},
            cluster=case.cluster,
        )
    result = result_of(unit, store)
    marks = marks_of(unit, store) or [None] * len(case.assertions)
    reason = failure_reason(case.assertions, marks) if unit.status == "failed" else unit.reason
    output = result.reply.text if result and result.reply.finish != "too_long" else None
    transcript = result.reply.transcript if result else None
    kept = transcript and kept_workspace(store.folder, job.candidate.id, job.profile, case.id, job.repetition)
    return UnitResult(
        *names,
        unit.status,
        unit.score,
        output,
        reason,
        results(case.assertions, marks),
        unit.metrics,
        transcript=transcript,
        workspace=kept if kept and kept.is_dir() else None,
        cluster=case.cluster,
    )
