"""`lux doctor`: check keys, programs, prices and the state folder. Calls no model, and begins no run."""

from __future__ import annotations

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from lux.core.endpoints import SERVICES
from lux.core.errors import InputError, IntegrityError, LuxError, Problems
from lux.core.money import exact
from lux.core.secrets import redact
from lux.engine.running.observer import Notices, Observer
from lux.engine.setup.inputs import Inputs
from lux.engine.setup.loading import load
from lux.engine.setup.rig import Rig
from lux.engine.stored.runs import StateDir, state_of
from lux.spec.agent import AgentProfile, SubprocessProfile
from lux.store.database import connect, storage_errors
from lux.store.folder import StateFolder

_LITTLE_SPACE = 100 * 2**20
_AGENTS = {"claude": "claude-code", "codex": "codex"}
_PRICE_SOURCES = {"campaign": "the campaign", "table": "the price table"}


@dataclass(frozen=True)
class Check:
    topic: Literal["campaign", "keys", "programs", "prices", "state"]
    status: Literal["ok", "note", "failed", "damaged"]
    message: str


@dataclass(frozen=True)
class DoctorResult:
    ok: bool
    checks: tuple[Check, ...]


def examine(campaign: str | None, state_dir: StateDir) -> DoctorResult:
    """With no campaign named or in this folder, it reports what the machine offers."""
    if campaign is None and not any(Path.cwd().glob("campaign.y*ml")):
        checks = [*_machine(), *_state(state_dir, Path.cwd())]
    else:
        rig = load(campaign or ".", Notices(Observer()), state_dir)
        checks = [*_campaign(rig), *_state(state_dir, rig.inputs.folder)]
    safe = tuple(Check(each.topic, each.status, redact(each.message)) for each in dict.fromkeys(checks))
    return DoctorResult(all(check.status in ("ok", "note") for check in safe), safe)


def _machine() -> Iterator[Check]:
    yield Check("campaign", "note", "There is no campaign here. Name one to check what it needs.")
    for provider, service in SERVICES.items():
        if os.environ.get(service.key_variable, "").strip():
            yield Check("keys", "ok", f"${service.key_variable} is set.")
        elif provider != "ollama":
            yield Check("keys", "note", f"${service.key_variable} is not set. `{provider}` models need it.")
    for program, driver in _AGENTS.items():
        if found := shutil.which(program):
            yield Check("programs", "ok", f"`{program}` is {found}.")
        else:
            yield Check(
                "programs", "note", f"`{program}` is not on the PATH. The `{driver}` driver needs it."
            )


def _campaign(rig: Rig) -> Iterator[Check]:
    inputs, told = rig.inputs, Problems()
    yield Check("campaign", "ok", f"`{inputs.spec.id}` is valid, with {len(inputs.cases):,} cases.")
    yield from (Check("campaign", "note", notice) for notice in rig.notify.said)
    yield from _keys(rig, told)
    yield from _prices(rig, told)
    yield from _programs(rig)
    try:
        rig.check_ready()
    except InputError as error:
        yield from (Check("programs", "failed", str(p)) for p in error.problems if p not in told.found)


def _keys(rig: Rig, told: Problems) -> Iterator[Check]:
    for model, where in rig.models:
        before = len(told.found)
        with told.collect(where):
            model.check()
        yield from (Check("keys", "failed", str(problem)) for problem in told.found[before:])
        if len(told.found) == before:
            yield Check("keys", "ok", f"{model.spec.label} has what a call needs. No call was made.")


def _prices(rig: Rig, told: Problems) -> Iterator[Check]:
    problems, notices = len(told.found), len(rig.notify.said)
    rig.check_prices(told)
    for meter, _ in rig.meters():
        if (tariff := meter.tariff) is None:
            yield Check("prices", "note", f"{meter.label} has no known price: only a cost it reports counts.")
        elif tariff.source == "free":
            yield Check("prices", "ok", f"{meter.label} is free.")
        else:
            rates = f"${exact(tariff.base.input)} in and ${exact(tariff.base.output)} out"
            source = _PRICE_SOURCES[tariff.source]
            yield Check("prices", "ok", f"{meter.label} costs {rates} for a million tokens, by {source}.")
    yield from (Check("prices", "note", notice) for notice in rig.notify.said[notices:])
    yield from (Check("prices", "failed", str(problem)) for problem in told.found[problems:])


def _programs(rig: Rig) -> Iterator[Check]:
    spec = rig.inputs.spec
    for command in spec.subject.validate_commands:
        yield _program(rig.inputs, command[0], ("subject", "validate"), certain=True)
    for name, profile in spec.profiles.items():
        if not isinstance(profile, AgentProfile):
            continue
        setup, own = (
            profile.workspace.setup,
            [profile.command] if isinstance(profile, SubprocessProfile) else [],
        )
        for number, (program, *_) in enumerate((*setup, *own, *profile.workspace.teardown)):
            # Fixtures, an earlier command or the sandbox may supply it.
            supplied = "/" in program or (number and setup) or profile.sandbox or "PATH" in profile.env
            yield _program(rig.inputs, program, ("profiles", name), certain=not supplied)


def _program(inputs: Inputs, program: str, key: tuple[str, str], *, certain: bool) -> Check:
    if "/" in program and os.path.normpath(program) in inputs.baseline.executables:
        return Check("programs", "ok", f"`{program}` is part of the subject.")
    if found := shutil.which(inputs.folder / program if "/" in program else program):
        return Check("programs", "ok", f"`{program}` is {found}.")
    where = inputs.locate(key)
    if certain:
        return Check("programs", "failed", f"{where}: Cannot run `{program}`. Install it, or give its path.")
    return Check("programs", "note", f"{where}: `{program}` is not here, so the workspace must supply it.")


def _state(state_dir: StateDir, folder: Path) -> Iterator[Check]:
    try:
        state = StateFolder.choose(state_dir, folder)
        with storage_errors(state):
            yield from _room(state)
            yield from _contents(state)
    except LuxError as error:
        yield Check("state", "damaged" if isinstance(error, IntegrityError) else "failed", str(error))


def _room(state: StateFolder) -> Iterator[Check]:
    nearest = next(path for path in (state.path, *state.path.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        yield Check("state", "failed", f"Cannot write in {nearest}. Choose another with `--state-dir`.")
    elif (free := shutil.disk_usage(nearest).free) < _LITTLE_SPACE:
        message = f"The disk that holds {state.path} has only {free // 2**20} MB free."
        yield Check("state", "note" if free >= 2**20 else "failed", message)
    else:
        yield Check("state", "ok", f"{state.path} can be written, with {free / 2**30:,.1f} GB free.")


def _contents(state: StateFolder) -> Iterator[Check]:
    runs = state.runs()
    if runs or state.database.exists():
        with closing(connect(state)) as connection:
            _check_pages(state, connection)
        yield Check("state", "ok", "The store is readable. `lux audit` verifies a run's evidence.")
    for run in map(state_of, runs):
        if run.status == "damaged":
            yield Check("state", "damaged", f"The journal is damaged. `lux audit {run.run}` says where.")
        elif run.status in ("paused", "dead"):
            yield Check("state", "note", f"A run is {run.status}. Go on with `lux resume {run.run}`.")


def _check_pages(state: StateFolder, connection: sqlite3.Connection) -> None:
    if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise IntegrityError(f"{state.database} is damaged ({verdict}). Restore it from a backup.")
