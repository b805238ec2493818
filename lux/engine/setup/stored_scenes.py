"""The turns, personas and fixtures of cases in a run's snapshot. Each distinct file is there once."""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lux.cases.case import Case
from lux.core.files import File, files_digest
from lux.spec.conversation import PersonaSpec


def dump_scenes(cases: Sequence[Case]) -> dict[str, object]:
    shared = {id(case.fixtures): case.fixtures for case in cases if case.fixtures}
    names = {key: files_digest(files) for key, files in shared.items()}
    scenes = {
        case.id: (
            case.turns,
            case.persona and case.persona.model_dump(mode="json", exclude_defaults=True),
            names.get(id(case.fixtures)),
        )
        for case in cases
        if case.turns or case.persona or case.fixtures
    }
    if not scenes:
        return {}
    sets = {
        names[key]: {path: (file.hash, file.executable) for path, file in files.items()}
        for key, files in shared.items()
    }
    contents = {file.hash: file.data for files in shared.values() for file in files.values()}
    encoded = {hash: b64encode(data).decode() for hash, data in contents.items()}
    return {"scenes": scenes, "fixtures": sets, "fixture_contents": encoded}


def with_scenes(cases: tuple[Case, ...], data: Mapping[str, Any]) -> tuple[Case, ...]:
    if not (scenes := data.get("scenes")):
        return cases
    contents = {hash: b64decode(text) for hash, text in data["fixture_contents"].items()}
    sets = {
        name: {path: File(contents[hash], executable) for path, (hash, executable) in files.items()}
        for name, files in data["fixtures"].items()
    }

    def restored(case: Case) -> Case:
        turns, persona, fixtures = scenes[case.id]
        user = None if persona is None else PersonaSpec.model_validate(persona)
        return replace(case, turns=tuple(turns), persona=user, fixtures=sets.get(fixtures, {}))

    return tuple(restored(case) if case.id in scenes else case for case in cases)
