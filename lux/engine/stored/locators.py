"""Find the unit that a locator names: RUN/CANDIDATE/PROFILE/CASE/REPETITION, where RUN may be its folder."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from lux.core.errors import InputError, suggest
from lux.engine.running.evaluator import Job
from lux.engine.setup.inputs import Inputs
from lux.engine.setup.snapshot import read_snapshot
from lux.engine.stored.runs import StateDir, find_run, first_record
from lux.store.folder import RunFolder, StateFolder
from lux.store.rows import Unit
from lux.store.store import reading

_MOST_FOLDERS_SEARCHED = 5000
_NOT_SEARCHED = ("node_modules", "__pycache__", "site-packages")


@dataclass(frozen=True)
class FoundUnit:
    run: RunFolder
    inputs: Inputs
    job: Job
    unit: Unit


def find_unit(locator: str, state_dir: StateDir = None) -> FoundUnit:
    if not isinstance(locator, str):
        raise InputError(f"A locator is text, such as a unit's `locator`, not a {type(locator).__name__}.")
    parts = locator.strip().rsplit("/", 4)
    if len(parts) != 5 or not all(parts) or not parts[4].isdecimal() or len(parts[4]) > 9:
        raise InputError(
            f"`{locator}` is not a locator. Copy one from `lux eval` or a report: "
            "RUN/CANDIDATE/PROFILE/CASE/REPETITION."
        )
    run = locate_run(parts[0], state_dir)
    if not first_record(run):
        raise InputError(f"Run {run.id} was stopped before it began, so it has no units.")
    with reading(run) as store:
        inputs = read_snapshot(run, store).inputs
        candidates = {candidate.id: candidate for candidate in store.candidates()}
        cases = {case.id: case for case in inputs.cases}
        case_id = unquote(parts[3])
        _require(run, "candidate", parts[1], list(candidates))
        _require(run, "profile", parts[2], list(inputs.spec.profiles))
        _require(run, "case", case_id, list(cases))
        job = Job(candidates[parts[1]], parts[2], cases[case_id], int(parts[4]))
        place = (job.candidate.hash, job.profile, case_id)
        units = {u.repetition: u for u in store.units() if (u.candidate, u.profile, u.case) == place}
    if job.repetition not in units:
        has = f"It has repetitions {', '.join(map(str, sorted(units)))}." if units else "It was never run."
        raise InputError(f"Run {run.id} has no unit `{'/'.join(parts[1:])}`. {has}")
    return FoundUnit(run, inputs, job, units[job.repetition])


def _require(run: RunFolder, kind: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        raise InputError(f"Run {run.id} has no {kind} `{name}`. {suggest(name, known[:2000])}")


def locate_run(name: str, state_dir: StateDir = None, *, prefer_tuning: bool = False) -> RunFolder:
    """As `find_run`, but an id is also looked for in the state folders above and below this one."""
    found = [] if "/" in name or os.path.lexists(name) else _runs_called(name, state_dir)
    if len(found) > 1:
        places = " or ".join(f"`--state-dir {os.path.relpath(run.state.path)}`" for run in found)
        raise InputError(f"More than one state folder has a run `{name}`. Give {places}.")
    return find_run(found[0].path if found else name, state_dir, prefer_tuning=prefer_tuning)


def locator_prefix(run_dir: Path, state_dir: StateDir = None) -> str:
    """What a locator of this run must start with, to be found from the present folder. Mostly nothing."""
    if [run.path for run in _runs_called(run_dir.name, state_dir)] == [run_dir]:
        return ""
    return f"{min(os.path.relpath(run_dir.parent), str(run_dir.parent), key=len)}/"


def _runs_called(id: str, state_dir: StateDir) -> list[RunFolder]:
    usual = StateFolder.choose(state_dir, Path.cwd()).run(id)
    if _exists(usual):
        return [usual]
    if state_dir or os.environ.get("LUX_HOME"):
        return []
    folders = [*Path.cwd().parents, *islice(_folders_below(Path.cwd()), _MOST_FOLDERS_SEARCHED)]
    runs = (StateFolder(folder / ".lux").run(id) for folder in folders)
    return list(dict.fromkeys(RunFolder(run.path.resolve()) for run in runs if _exists(run)))


def _exists(run: RunFolder) -> bool:
    return os.path.lexists(run.journal)


def _folders_below(top: Path) -> Iterator[Path]:
    """The nearest first."""
    queue = [top]
    for folder in queue:
        _, names, _ = next(os.walk(folder), ("", [], []))
        for name in sorted(names):
            if not name.startswith(".") and name not in _NOT_SEARCHED:
                queue.append(folder / name)
                yield folder / name
