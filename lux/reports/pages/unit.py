"""One unit in full, as labelled blocks of text for the page to lay out."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from lux.core.replies import Message
from lux.core.transcript import Event, Interrupt, Said, StoredFile, ToolCall, ToolResult, Transcript
from lux.engine.results import UnitResult
from lux.engine.running.evaluator import Job
from lux.engine.running.evidence import marks_of
from lux.engine.stored.locators import FoundUnit
from lux.engine.stored.reading import StoredRun
from lux.engine.stored.showing import messages_of
from lux.grading.verdict import AssertionResult
from lux.reports.text import one_line, printable
from lux.search.metrics import BUILT_IN, Metric

_LONG = 600
Look = Literal["", "passed", "failed", "folded"]
Block = tuple[str, str, Look]
"""A label, its text, and how to show it."""


@dataclass(frozen=True)
class UnitView:
    locator: str
    facts: str
    sections: Sequence[tuple[str, Sequence[Block]]]


def unit_view(run: StoredRun, job: Job, most_text: int) -> UnitView:
    unit = run.unit(job)
    sections = {
        "Transcript": chain(_preamble(run, job), _transcript(job, unit)),
        "Files": _files(run, unit.transcript) if unit.transcript else iter(()),
        "Grading": _grading(run, job, unit),
    }
    cleaned = [(title, list(_fitted(blocks, most_text))) for title, blocks in sections.items()]
    facts = (f"{name} {BUILT_IN.get(name, Metric(name)).show(value)}" for name, value in unit.metrics.items())
    return UnitView(unit.locator, printable(" · ".join(facts)), [each for each in cleaned if each[1]])


def _fitted(blocks: Iterable[Block], most_text: int) -> Iterator[Block]:
    """After a few long blocks the rest are kept short, so that one long session cannot fill the file."""
    room = 5 * most_text
    for label, text, look in blocks:
        kept = _cut(text, max(min(most_text, room), _LONG))
        room -= len(kept)
        yield one_line(label, 300), kept, look


def _cut(text: str, limit: int) -> str:
    rest = f"\n… and {len(text) - limit:,} more characters, which `lux show` prints." * (len(text) > limit)
    return printable(text[:limit].replace("\r\n", "\n")) + rest


def _preamble(run: StoredRun, job: Job) -> Iterator[Block]:
    stored = run.known(job)
    messages = messages_of(FoundUnit(run.folder, run.inputs, job, stored))[:-1] if stored else ()
    yield from (("System message", each.content, "folded") for each in messages if each.role == "system")
    if demos := [each for each in messages if each.role != "system"]:
        yield "Demos", _conversation(demos), "folded"


def _conversation(messages: Sequence[Message]) -> str:
    return "\n\n".join(f"[{each.role}]\n{each.content}" for each in messages)


def _transcript(job: Job, unit: UnitResult) -> Iterator[Block]:
    transcript = unit.transcript
    if transcript and transcript.events:
        yield from map(_event, transcript.events)
    else:
        yield "Input", job.case.prompt, ""
        if unit.output is not None:
            yield "Reply", unit.output, ""
    if transcript and transcript.failure:
        yield "Ended early", transcript.failure, "failed"
    if transcript and transcript.log:
        yield "Log", transcript.log, "folded"
    if unit.status in ("errored", "cancelled"):
        yield "Why it has no score", unit.reason, ""


def _event(event: Event) -> Block:
    match event:
        case Said():
            return event.role.capitalize(), event.text, ""
        case ToolCall():
            return f"Tool call: {event.name}", json.dumps(event.input, indent=1, ensure_ascii=False), ""
        case ToolResult(is_error=True):
            return f"Tool error: {event.name}", event.text, "failed"
        case ToolResult():
            return f"Tool result: {event.name}", event.text, "folded" if len(event.text) > _LONG else ""
        case Interrupt():
            outcome = {True: "Approved. ", False: "Denied. ", None: "Answer: "}[event.approved]
            answer = event.answer or "(none)" * (event.approved is None)
            return f"Interrupt ({event.kind})", f"{event.request}\n\n{outcome}{answer}", ""


def _files(run: StoredRun, transcript: Transcript) -> Iterator[Block]:
    for file in transcript.files:
        yield f"{file.path} ({file.change})", _content(run, file), "folded"
    for file in transcript.attachments:
        yield f"{file.path} (attached)", _content(run, file), "folded"
    if transcript.files_left_out:
        yield "More files", f"{transcript.files_left_out:,} more were changed, and not stored.", ""


def _content(run: StoredRun, file: StoredFile) -> str:
    if file.link is not None:
        return f"A link to {file.link}"
    if file.blob is None:
        return "Deleted." if file.change == "deleted" else "A folder." if file.folder else "Not stored."
    data = run.store.blob(file.blob)
    if b"\0" in data:
        return f"Binary, {file.size:,} bytes."
    return f"[The first {file.cut:,} bytes were not stored.]\n" * bool(file.cut) + data.decode(
        errors="replace"
    )


def _grading(run: StoredRun, job: Job, unit: UnitResult) -> Iterator[Block]:
    if job.case.expected is not None:
        yield "Expected", job.case.expected, ""
    stored = run.known(job)
    judged = stored and any(result.type == "rubric" for result in unit.assertions)
    marks = marks_of(stored, run.store) if stored and judged else []
    for number, result in enumerate(unit.assertions):
        yield _assertion(result)
        if mark := marks[number] if marks else None:
            if mark.criteria:
                yield "Criteria", json.dumps(dict(mark.criteria), indent=1, ensure_ascii=False), ""
            if mark.judge_prompt:
                yield "What the judge was asked", _conversation(mark.judge_prompt), "folded"
            for reply in mark.judge_replies:
                yield f"What the judge ({mark.judge_model or 'unnamed'}) answered", reply, "folded"


def _assertion(result: AssertionResult) -> Block:
    score = "" if result.score is None else f", score {result.score:.3g}"
    if result.passed is None:
        state = "informational" if result.state == "graded" else result.state
        return f"{result.id}: {state}{score}", result.reason, ""
    look: Look = "passed" if result.passed else "failed"
    return f"{result.id}: {look}{score}", result.reason, look
