"""`lux show`: one unit in full, from the run's own copy of everything."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from lux.core.replies import Message
from lux.core.templates import render
from lux.core.transcript import StoredFile, Transcript
from lux.engine.results import UnitResult
from lux.engine.running.evidence import marks_of, result_of
from lux.engine.running.unit_results import unit_result
from lux.engine.stored.locators import FoundUnit, find_unit
from lux.engine.stored.runs import StateDir
from lux.grading.verdict import assertion_ids
from lux.spec.profile import ChatProfile
from lux.store.store import Store, reading
from lux.subjects.demos import read_demos


@dataclass(frozen=True)
class Judging:
    assertion: str
    model: str | None
    prompt: tuple[Message, ...]
    replies: tuple[str, ...]


@dataclass(frozen=True)
class ShownFile:
    file: StoredFile
    attached: bool
    """Left in `LUX_ARTIFACTS_DIR`, and not in the workspace."""
    text: str | None
    """None for all but a text file."""


@dataclass(frozen=True, kw_only=True)
class ShowResult(UnitResult):
    run: str
    paid_by: str | None
    """The run that made the call. Another than `run` if the reply was reused."""
    model: str | None
    finish: str | None
    messages: tuple[Message, ...]
    """What was sent, up to the first reply."""
    expected: str | None
    fields: dict[str, object]
    judging: tuple[Judging, ...]
    files: tuple[ShownFile, ...]


def show(locator: str, state_dir: StateDir = None) -> ShowResult:
    found = find_unit(locator, state_dir)
    case = found.job.case
    with reading(found.run) as store:
        unit = unit_result(found.job, found.unit, store)
        result = result_of(found.unit, store)
        marks = zip(assertion_ids(case.assertions), marks_of(found.unit, store), strict=False)
        files = tuple(_files(unit.transcript, store)) if unit.transcript else ()
    return ShowResult(
        **vars(unit),
        run=found.run.id,
        paid_by=found.unit.source,
        model=result.reply.model if result else None,
        finish=result.reply.finish if result else None,
        messages=messages_of(found),
        expected=case.expected,
        fields={**case.fields, **case.hidden},
        judging=tuple(
            Judging(id, mark.judge_model, mark.judge_prompt, mark.judge_replies)
            for id, mark in marks
            if mark and (mark.judge_prompt or mark.judge_replies)
        ),
        files=files,
    )


def messages_of(found: FoundUnit) -> tuple[Message, ...]:
    job, files = found.job, found.job.candidate.files
    profile, asked = found.inputs.spec.profiles[job.profile], Message("user", job.case.prompt)
    if not isinstance(profile, ChatProfile):
        return (asked,)
    system = render(files.get(found.inputs.system_files.get(job.profile, ""), ""), job.case.fields)
    demos = read_demos(files.get(profile.demos, ""), profile.demos)
    return (*([Message("system", system)] if system.strip() else []), *demos, asked)


def _files(transcript: Transcript, store: Store) -> Iterator[ShownFile]:
    for attached, files in ((False, transcript.files), (True, transcript.attachments)):
        for file in files:
            data = store.blob(file.blob) if file.blob else None
            text = None if data is None or b"\0" in data else data.decode(errors="replace")
            yield ShownFile(file, attached, text)
