"""What the functions share in reading their arguments and giving their results."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict, TypeVar, cast

from lux.core.errors import InputError, suggest
from lux.engine.results import Outcome
from lux.engine.running.observer import Observer
from lux.engine.setup.loading import Source
from lux.engine.stored.locators import locate_run
from lux.engine.stored.runs import StateDir, latest_run
from lux.spec.campaign import Campaign
from lux.store.folder import RunFolder, StateFolder

Result = TypeVar("Result", bound=Outcome)
Names = str | Sequence[str]


class Options(TypedDict, total=False):
    state_dir: StateDir
    fresh: bool
    observer: Observer


def run_folder(run: Source | Outcome, state_dir: StateDir, *, prefer_tuning: bool = False) -> RunFolder:
    if isinstance(run, Campaign):
        return latest_run(StateFolder.choose(state_dir, Path.cwd()), run.id, prefer_tuning=prefer_tuning)
    name: object = run.run_dir if isinstance(run, Outcome) else run
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"A run is an id, a path, a campaign or a result, not a {type(run).__name__}.")
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"A run is an id, a path, a result or a lux.Campaign, not a {type(run).__name__}.")
    return locate_run(os.fspath(name), state_dir, prefer_tuning=prefer_tuning)


def raising_interrupt(result: Result) -> Result:
    """The calls in flight have settled, so Ctrl-C can now stop the caller too."""
    if result.status == "interrupted":
        raise KeyboardInterrupt
    return result


def listed(names: object) -> Sequence[str]:
    if names is None:
        return ()
    listed = tuple(names) if isinstance(names, Iterable) and not isinstance(names, str) else (names,)
    for name in listed:
        if not isinstance(name, str):
            raise InputError(f"A name is text, not {name!r}. Put quotes around it.")
    return cast(tuple[str, ...], listed)


def refuse_unknown(options: Mapping[str, object], known: frozenset[str]) -> None:
    for name in options.keys() - known:
        raise InputError(f"Unknown option `{name}`. {suggest(name, sorted(known))}")
