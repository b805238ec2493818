"""A run's own copy of its inputs, which `lux resume` and `lux audit` go by."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import orjson

from lux.cases.case import Case
from lux.core.atomic import write_atomically
from lux.core.errors import InputError, IntegrityError, Location
from lux.core.hashing import digest_bytes
from lux.engine.setup.identity import behaviour
from lux.engine.setup.inputs import Inputs, Scope
from lux.engine.setup.stored_scenes import dump_scenes, with_scenes
from lux.engine.stored.runs import first_record, read_settings
from lux.grading.registry import parse_assertion
from lux.spec.campaign import Campaign
from lux.store.folder import RunFolder
from lux.store.store import Store
from lux.subjects.subject import Subject

FORMAT = 1
_SUBJECT_KEYS = [each.name for each in fields(Subject) if each.name != "baseline"]


@dataclass(frozen=True)
class Snapshot:
    inputs: Inputs
    live_parts: Mapping[str, str]


def _dump_spec(spec: Campaign) -> dict[str, Any]:
    data = spec.model_dump(mode="json", by_alias=True, exclude={"cases": True, "defaults": {"assertions"}})
    for written, optimizer in zip(data["optimizer"], spec.optimizer, strict=True):
        if "max_chars" not in optimizer.model_fields_set:
            written.pop("max_chars", None)  # Its default depends on the file.
    return data


def write_snapshot(run: RunFolder, inputs: Inputs, live_parts: Mapping[str, str]) -> str:
    """Returns its hash, for the journal. The candidates' files go to the store."""
    numbers = {id(assertion): number for number, assertion in enumerate(inputs.assertions)}
    data = {
        "format": FORMAT,
        "spec": _dump_spec(inputs.spec),
        "scope": inputs.scope,
        "live_parts": live_parts,
        "candidates": [(candidate.id, candidate.hash) for candidate in inputs.written],
        "subject": {key: getattr(inputs.subject, key) for key in _SUBJECT_KEYS},
        "system_files": dict(inputs.system_files),
        "assertions": [
            a.model_dump(mode="json", by_alias=True, exclude_unset=True) for a in inputs.assertions
        ],
        "cases": [
            (
                *(case.id, case.prompt, case.fields, case.expected, case.hidden),
                [numbers[id(assertion)] for assertion in case.assertions],
                *(case.split, case.tags, case.input_key, case.cluster),
            )
            for case in inputs.cases
        ],
        **dump_scenes(inputs.cases),
    }
    write_atomically(run.snapshot, encoded := orjson.dumps(data))
    return digest_bytes(encoded)


def write_settings(run: RunFolder, inputs: Inputs) -> None:
    """What may change between one session and the next: the budget, timeouts, where the campaign is."""
    data = {
        "format": FORMAT,
        "used_at": time.time(),
        "folder": str(inputs.folder),
        "folder_from_state": os.path.relpath(inputs.folder, run.state.path),
        "file": inputs.path and inputs.path.name,
        "spec": _dump_spec(inputs.spec),
    }
    write_atomically(run.settings, orjson.dumps(data))


def read_snapshot(run: RunFolder, store: Store) -> Snapshot:
    encoded = run.snapshot.read_bytes() if run.snapshot.exists() else b""
    if digest_bytes(encoded) != first_record(run).get("snapshot"):
        raise IntegrityError(
            f"{run.snapshot} does not match its hash in the journal. Restore it from a backup."
        )
    data = orjson.loads(encoded)
    where = Location(str(run.snapshot))
    stored = {(candidate.id, candidate.hash): candidate for candidate in store.candidates()}
    if missing := [id for id, hash in data["candidates"] if (id, hash) not in stored]:
        raise IntegrityError(f"store.sqlite: the files of candidate `{missing[0]}` are missing.")
    baseline, *variants = (stored[id, hash] for id, hash in data["candidates"])
    about: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value for key, value in data["subject"].items()
    }
    assertions = [parse_assertion(raw, where) for raw in data["assertions"]]
    cases = tuple(
        Case(
            id,
            prompt,
            fields,
            expected,
            hidden,
            tuple(assertions[n] for n in numbers),
            split,
            tuple(tags),
            *keys,
        )
        for id, prompt, fields, expected, hidden, numbers, split, tags, *keys in data["cases"]
    )
    cases = with_scenes(cases, data)
    try:
        first = Campaign.model_validate(data["spec"])
    except ValueError:  # Its hash is right, so it is not damaged.
        raise InputError(f"{run.snapshot} was written by a newer lux. Upgrade lux.") from None
    spec, folder, path = _with_settings(run, first)
    scope = data["scope"] and Scope(**data["scope"])
    subject = Subject(baseline, **about)
    inputs = Inputs(
        spec, folder, path, subject, tuple(variants), data["system_files"], cases, lambda _: where, scope
    )
    return Snapshot(inputs, data["live_parts"])


def _with_settings(run: RunFolder, first: Campaign) -> tuple[Campaign, Path, Path | None]:
    if (settings := read_settings(run)) is None:
        return first, run.state.path.parent, None
    try:
        latest = Campaign.model_validate(settings.spec)
    except ValueError:
        raise IntegrityError(f"{run.settings} is damaged. Delete it, and use `lux run` again.") from None
    return latest if behaviour(latest) == behaviour(first) else first, settings.folder, settings.path
