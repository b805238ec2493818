"""Find runs in a state folder, and tell how each stands. Light to import, for `lux status`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import orjson

from lux.core.errors import InputError, IntegrityError, Problems, suggest
from lux.ledger.journal import JournalReader, Record
from lux.ledger.totals import replay
from lux.store.database import storage_errors
from lux.store.folder import RunFolder, StateFolder
from lux.store.locks import is_live

StateDir = str | os.PathLike[str] | None
Status = Literal["running", "paused", "dead", "completed", "damaged"]


@dataclass(frozen=True)
class Settings:
    used_at: float
    folder: Path
    path: Path | None
    spec: Mapping[str, object]


@dataclass(frozen=True)
class RunState:
    run: str
    run_dir: Path
    kind: str
    status: Status
    stop_reason: str | None = None
    outcome: str | None = None
    winner: str | None = None
    cost_usd: float | None = None
    in_doubt_usd: float | None = None
    calls: int | None = None
    updated_at: float | None = None


def first_record(run: RunFolder) -> Record:
    """Empty for a run that was killed before it began."""
    return next(iter(JournalReader(run.journal)), {}) if run.journal.exists() else {}


def read_settings(run: RunFolder) -> Settings | None:
    try:
        data = orjson.loads(run.settings.read_bytes())
        # The relative path holds if the state moved with the campaign, the absolute one if it moved alone.
        folders = [(run.state.path / data["folder_from_state"]).resolve(), Path(data["folder"])]
        folder = next((each for each in folders if (each / (data["file"] or ".")).exists()), folders[0])
        return Settings(float(data["used_at"]), folder, data["file"] and folder / data["file"], data["spec"])
    except FileNotFoundError:
        return None
    except (ValueError, LookupError, TypeError):
        raise IntegrityError(f"{run.settings} is damaged. Delete it, and use `lux run` again.") from None


def last_used(run: RunFolder) -> float:
    try:
        settings = read_settings(run)
    except IntegrityError:
        return 0
    return settings.used_at if settings else 0


def _numbered(state: StateFolder, base_id: str) -> dict[int, RunFolder]:
    pattern = re.compile(re.escape(base_id) + r"(?:-(\d+))?")
    matches = (pattern.fullmatch(path.name) for path in state.path.glob(f"runs/{base_id}*"))
    return {int(match[1] or 1): state.run(match[0]) for match in matches if match}


def latest_numbered(state: StateFolder, base_id: str, *, fresh: bool) -> RunFolder:
    """The run to go on with, or else the next number."""
    runs = _numbered(state, base_id)
    kept = [number for number, run in runs.items() if not run.dropped.exists()]
    number = max(kept) if kept and not fresh else max(runs, default=int(fresh)) + 1
    return state.run(base_id if number == 1 else f"{base_id}-{number}")


def is_fresh(run: RunFolder, base_id: str, *, asked: bool) -> bool:
    """Whether a run reuses nothing. A numbered run that only follows dropped ones reuses what it can."""
    if begin := first_record(run):
        return bool(begin.get("fresh"))
    others = (other for other in _numbered(run.state, base_id).values() if other != run)
    return asked or any(not other.dropped.exists() for other in others)


def runs_of(state: StateFolder, campaign_id: str) -> list[RunFolder]:
    """The least recently used first."""
    pattern = re.compile(re.escape(campaign_id) + r"(-eval|-grade|-diagnose)?-[0-9a-f]{8}(-\d+)?")
    return sorted((run for run in state.runs() if pattern.fullmatch(run.id)), key=last_used)


def kind_of(run: RunFolder) -> str:
    """The command that began it: `run`, `eval`, `grade` or `diagnose`."""
    match = re.search(r"-(eval|grade|diagnose)-[0-9a-f]{8}(-\d+)?$", run.id)
    return match[1] if match else "run"


def is_eval(run: RunFolder) -> bool:
    """Whether it makes no decision."""
    return kind_of(run) != "run"


def find_run(name: str | os.PathLike[str], state_dir: StateDir, *, prefer_tuning: bool = False) -> RunFolder:
    """`name` is a run's id, its folder, or a campaign, which means its latest run."""
    path = Path(name)
    if (path / "journal.jsonl").is_file():
        run = RunFolder(path.resolve())
        run.state.check_format()
        return run
    state = StateFolder.choose(state_dir, Path.cwd())
    if path.name == str(name) and state.run(path.name).journal.is_file():
        return state.run(path.name)
    if (path / "dropped").is_file() or (path.name == str(name) and state.run(path.name).dropped.is_file()):
        raise InputError(f"Run {path.name} was dropped by `lux gc`. Begin another with `lux run`.")
    if not path.exists():
        known = suggest(path.name, [run.id for run in state.runs()])
        raise InputError(f"`{name}` is no campaign, no run's folder, and no run in {state.path}. {known}")
    state, campaign_id = state_of_campaign(path, state_dir)
    return latest_run(state, campaign_id, prefer_tuning=prefer_tuning)


def runs_named(name: str | None, state_dir: StateDir) -> list[RunFolder]:
    """One run, a campaign's runs, or with no name all of them; the least recently used first."""
    if name is None:
        return sorted(StateFolder.choose(state_dir, Path.cwd()).runs(), key=last_used)
    if (path := Path(name)).exists() and not any(
        (path / file).is_file() for file in ("journal.jsonl", "dropped")
    ):
        return runs_of(*state_of_campaign(path, state_dir))
    return [find_run(name, state_dir)]


def latest_run(state: StateFolder, campaign_id: str, *, prefer_tuning: bool = False) -> RunFolder:
    if not (runs := [run for run in runs_of(state, campaign_id) if kind_of(run) != "diagnose"]):
        raise InputError(
            f"The campaign `{campaign_id}` has no run in {state.path}. Begin one with `lux run`."
        )
    return ([run for run in runs if prefer_tuning and not is_eval(run)] or runs)[-1]


def state_of_campaign(path: Path, state_dir: StateDir) -> tuple[StateFolder, str]:
    """The campaign's state folder and id. Faults elsewhere in its file do not hide its runs."""
    from lux.spec.load import load_campaign

    problems = Problems()
    file = load_campaign(path, problems)
    if "id" in file.broken:
        problems.raise_any()
    return StateFolder.choose(state_dir, file.folder), file.spec.id


def state_of(run: RunFolder) -> RunState:
    """From a replay of the whole journal, so that damage anywhere in it shows."""
    kind = kind_of(run)
    with storage_errors(run.state):
        live = is_live(run)
        try:
            totals = replay(JournalReader(run.journal))
        except IntegrityError:
            return RunState(run.id, run.path, kind, "damaged")
    end = totals.last if totals.last.get("type") == "end" and not live else {}
    spend = totals.spend(open_in_doubt=not live)
    stopped: Status = "completed" if end.get("status") == "completed" else "paused" if end else "dead"
    return RunState(
        run.id,
        run.path,
        kind,
        "running" if live else stopped,
        end.get("stop_reason"),
        end.get("outcome"),
        end.get("winner"),
        spend.cost_usd,
        spend.in_doubt_usd,
        spend.calls,
        totals.last["t"] / 1000 if totals.last else None,
    )
