"""Grade and diagnose a run's stored replies, which may call a judge."""

from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict, Unpack

from lux.api.arguments import Names, Options, listed, raising_interrupt, refuse_unknown, run_folder
from lux.engine.results import Outcome
from lux.engine.running.blocking import run_blocking
from lux.engine.running.observer import Notices, Observer
from lux.engine.setup.loading import Source
from lux.engine.stored.runs import StateDir
from lux.spec.campaign import Campaign

if TYPE_CHECKING:
    from lux.engine.judges.diagnosing import Diagnosis
    from lux.engine.judges.regrading import GradeResult, Regrading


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


def grade(run: Source | Outcome, **options: Unpack[GradeOptions]) -> GradeResult:
    """Grade a run's stored replies with the campaign's present assertions and judge."""
    return raising_interrupt(conduct_grade(run, **options))


def conduct_grade(run: Source | Outcome, **options: Unpack[GradeOptions]) -> GradeResult:
    from lux.engine.judges.regrading import open_regrading

    refuse_unknown(options, GradeOptions.__optional_keys__)
    folder, notify = (
        run_folder(run, options.get("state_dir")),
        Notices(options.get("observer") or Observer()),
    )
    campaign = options.get("campaign") or (run if isinstance(run, Campaign) else None)
    chosen = listed(options.get("candidate", ())), listed(options.get("split", ()))
    return _regraded(open_regrading(folder, notify, campaign, *chosen))


def _regraded(regrading: Regrading) -> GradeResult:
    from lux.engine.judges.regrading import regrade

    return run_blocking(lambda: regrade(regrading), regrading.opening.brake)


def diagnose(run: Source | Outcome, **options: Unpack[DiagnoseOptions]) -> Diagnosis:
    """Group a run's failures by cause."""
    if (result := conduct_diagnosis(run, **options)).status == "interrupted":
        raise KeyboardInterrupt
    return result


def conduct_diagnosis(run: Source | Outcome, **options: Unpack[DiagnoseOptions]) -> Diagnosis:
    from lux.engine.judges import diagnosing

    refuse_unknown(options, DiagnoseOptions.__optional_keys__)
    inquiry = diagnosing.Inquiry(
        options.get("candidate"),
        listed(options.get("split", ())),
        options.get("max_calls", diagnosing.USUAL_CALLS),
        options.get("skip_judge", False),
        options.get("fresh", False),
    )
    notify = Notices(options.get("observer") or Observer())
    return diagnosing.diagnose(run_folder(run, options.get("state_dir")), inquiry, notify)
