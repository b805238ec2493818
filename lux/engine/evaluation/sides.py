"""The two things that `lux compare` takes: a stored run, or a JSON report of one."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from lux.core.errors import InputError, Location, Problem, suggest
from lux.core.text import read_text
from lux.engine.results import RunResult
from lux.engine.running.unit_results import unit_result
from lux.engine.stored.locators import locate_run
from lux.engine.stored.reading import read_run
from lux.engine.stored.runs import StateDir
from lux.store.folder import RunFolder
from lux.subjects.candidate import BASELINE

_NEWEST_REPORT = 1
_REMAKE = "Write it again with `lux report --format json`."
_Score = Annotated[float, Field(ge=0, le=1)] | None


class _Model(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True, defer_build=True)


class Check(_Model):
    id: str
    passed: bool | None
    score: _Score


class Row(_Model):
    """What a comparison needs of a unit."""

    locator: str
    case: str
    cluster: str = ""
    candidate: str
    profile: str
    repetition: int
    split: str = "all"
    status: Literal["passed", "failed", "errored", "cancelled"]
    score: _Score
    assertions: tuple[Check, ...]
    metrics: Mapping[str, FiniteFloat] = {}


class _Decision(_Model):
    winner: str | None


class _Summary(_Model):
    stop_on_pass: bool = False


class _Report(_Model):
    run: str
    status: str
    git_commit: str | None = None
    decision: _Decision | None = None
    summary: _Summary | None = None
    results: tuple[Row, ...]


@dataclass(frozen=True)
class Side:
    run: str
    candidate: str
    status: str
    git_commit: str | None
    kind: Literal["eval", "run"]
    """`run` if it holds several candidates, as a search or a regrading of one does."""
    stop_on_pass: bool
    report: Path | None
    """The file, if it was read from one."""
    run_dir: Path | None
    rows: Sequence[Row] = field(repr=False, metadata={"json": False})


def read_side(source: str | os.PathLike[str] | RunFolder, candidate: str | None, state_dir: StateDir) -> Side:
    """Of a tuning run, the winner, unless `candidate` names another."""
    if isinstance(source, RunFolder):
        return _of_run(source, candidate)
    if report := _read_report(Path(source)):
        return _of_report(report, Path(source), candidate)
    return _of_run(locate_run(os.fspath(source), state_dir), candidate)


def _chosen(run: str, asked: str | None, usual: str | None, known: Sequence[str]) -> str:
    if (id := asked or usual or BASELINE) not in known:
        raise InputError(f"Run {run} has no results for a candidate `{id}`. {suggest(id, known)}")
    return id


def _of_run(folder: RunFolder, candidate: str | None) -> Side:
    with read_run(folder) as run:
        scope = run.inputs.scope
        usual = run.scored[0].id if len(run.scored) == 1 else None
        if not scope and isinstance(run.result, RunResult) and run.result.decision:
            usual = run.result.decision.winner
        id = _chosen(run.id, candidate, usual, [each.id for each in run.scored])
        units = (unit_result(job, unit, run.store) for job, unit in run.units() if job.candidate.id == id)
        rows = [Row.model_validate(unit) for unit in units]
        stop_on_pass = bool(scope and scope.stop_on_pass)
        kind: Literal["eval", "run"] = "eval" if scope and len(run.scored) == 1 else "run"
        return Side(run.id, id, run.status, run.git_commit, kind, stop_on_pass, None, folder.path, rows)


def _of_report(report: _Report, path: Path, candidate: str | None) -> Side:
    known = list(dict.fromkeys(row.candidate for row in report.results))
    usual = report.decision.winner if report.decision else known[0] if len(known) == 1 else None
    id = _chosen(report.run, candidate, usual, known)
    rows = [row for row in report.results if row.candidate == id]
    if len({(row.profile, row.case, row.repetition) for row in rows}) < len(rows):
        raise InputError(Problem(Location(str(path)), f"A unit is listed twice. {_REMAKE}"))
    stop_on_pass = bool(report.summary and report.summary.stop_on_pass)
    kind: Literal["eval", "run"] = "eval" if report.summary and len(known) == 1 else "run"
    return Side(report.run, id, report.status, report.git_commit, kind, stop_on_pass, path, None, rows)


def _read_report(path: Path) -> _Report | None:
    """None for anything that may be a campaign or a run."""
    named_so = path.suffix.lower() == ".json"
    if not named_so and not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return None
    where = str(path)
    try:
        data = json.loads(read_text(path, where))
    except (ValueError, RecursionError) as error:
        if not named_so:
            return None
        line = getattr(error, "lineno", None)
        raise InputError(Problem(Location(where, line), f"This is not valid JSON. {_REMAKE}")) from None
    if isinstance(data, dict) and "profiles" in data:
        return None
    if isinstance(data, dict) and data.get("format", _NEWEST_REPORT) != _NEWEST_REPORT:
        message = f"This lux reads reports of format {_NEWEST_REPORT}, not {data['format']!r}. Upgrade lux."
        raise InputError(Problem(Location(where), message))
    try:
        return _Report.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}" if first["loc"] else "not an object"
        raise InputError(Problem(Location(where), f"This is not a report ({fault}). {_REMAKE}")) from None
