"""The screen of `lux show`. Users' text is set behind a bar, so that none of it can pass for lux's own."""

from __future__ import annotations

import json
from collections.abc import Iterator

from lux.core.money import dollars
from lux.core.transcript import Event, Said, ToolCall, ToolResult, Transcript
from lux.engine.stored.showing import ShownFile, ShowResult
from lux.grading.verdict import AssertionResult
from lux.reports.text import counted, one_line


def unit_screen(unit: ShowResult) -> Iterator[str]:
    score = "" if unit.score is None else f" (score {unit.score:.3g})"
    yield f"{unit.status.upper()}{score} {unit.locator}"
    yield " · ".join(_facts(unit))
    if unit.status == "errored":
        yield from _block("Error", unit.reason)
    for message in unit.messages:
        yield from _block(f"Sent as {message.role}", message.content)
    if unit.fields:
        yield from _block(
            "Fields", "\n".join(f"{name}: {_data(value)}" for name, value in unit.fields.items())
        )
    if unit.transcript:
        yield from _transcript(unit.transcript)
    if unit.output is not None:
        ending = "" if unit.finish == "stop" else f" (ended by: {unit.finish})"
        yield from _block(f"Output{ending}", unit.output)
    if unit.expected is not None:
        yield from _block("Expected", unit.expected)
    for file in unit.files:
        yield from _file(file)
    if unit.transcript and unit.transcript.files_left_out:
        yield f"… and {counted(unit.transcript.files_left_out, 'more file')}, which lux did not keep."
    if unit.workspace:
        yield from ("", f"Its workspace is kept in {unit.workspace}")
    yield from ("", "Assertions")
    for assertion in unit.assertions:
        yield from _assertion(assertion)
    for judging in unit.judging:
        judge = f"the judge of {judging.assertion}" + f" ({judging.model})" * bool(judging.model)
        for message in judging.prompt:
            yield from _block(f"Sent to {judge} as {message.role}", message.content)
        for reply in judging.replies:
            yield from _block(f"Reply of {judge}", reply)


def _facts(unit: ShowResult) -> Iterator[str]:
    if unit.split != "all":
        yield f"{unit.split} split"
    if unit.model:
        yield one_line(unit.model)
    for name, value in unit.metrics.items():
        if name == "judge_tokens" and not value:
            continue
        yield {
            "cost_usd": dollars(value) if name == "cost_usd" else "",
            "latency_ms": f"{value:,.0f} ms",
            "tokens": f"{value:,.0f} tokens",
        }.get(name, f"{one_line(name)} {value:g}")
    if unit.paid_by not in (None, unit.run):
        yield f"reused from {unit.paid_by}"


def _block(title: str, text: str) -> Iterator[str]:
    yield ""
    yield one_line(title, 400) + " (empty)" * (not text)
    yield from _barred(text)


def _barred(text: str, indent: str = "  ") -> Iterator[str]:
    return (f"{indent}| {line}" for line in text.removesuffix("\n").split("\n") if text)


def _data(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _assertion(result: AssertionResult) -> Iterator[str]:
    verdict = {True: "passed", False: "FAILED", None: "informational"}[result.passed]
    score = "" if result.score is None else f", score {result.score:.3g}"
    kind = f" ({result.type})" * (result.type != result.id)
    yield f"  {one_line(result.id)}{kind}: {verdict if result.state == 'graded' else result.state}{score}"
    for name, value in result.criteria.items():
        yield f"    {one_line(name)}: {'not reached' if value is None else f'{value:.3g}'}"
    yield from _barred(result.reason, "    ")


def _transcript(transcript: Transcript) -> Iterator[str]:
    if transcript.events:
        yield from ("", "Transcript")
    for event in transcript.events:
        for title, text in _event(event):
            yield f"  {one_line(title)}"
            yield from _barred(text, "    ")
    if transcript.failure:
        yield from _block("Why it ended early", transcript.failure)
    if transcript.log:
        yield from _block("Log", transcript.log)


def _event(event: Event) -> Iterator[tuple[str, str]]:
    if isinstance(event, Said):
        yield event.role, event.text
    elif isinstance(event, ToolCall):
        yield f"call of {event.name}", "" if event.input is None else _data(event.input)
    elif isinstance(event, ToolResult):
        yield f"{'error from' if event.is_error else 'result of'} {event.name or 'the tool'}", event.text
    else:
        yield f"interrupt ({event.kind})", event.request
        answered = "unanswered" if event.answer is None else "answer"
        yield {True: "approved", False: "denied", None: answered}[event.approved], event.answer or ""


def _file(shown: ShownFile) -> Iterator[str]:
    file = shown.file
    title = f"{'Attached' if shown.attached else file.change.capitalize()}: {file.path}"
    if file.link is not None:
        title += f" (a link to {file.link})"
    elif file.folder:
        title += " (an empty folder)"
    elif file.change != "deleted":
        cut = f"; the first {file.cut:,} were not kept" * bool(file.cut)
        title += f" ({counted(file.size, 'byte')}{cut}{'; not text' * (shown.text is None)})"
    yield from ("", one_line(title, 1000))
    yield from _barred(shown.text or "")
