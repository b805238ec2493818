"""What an agent did, for a judge that is not told which files to look at. Every cut is shown."""

from __future__ import annotations

from collections.abc import Iterator

from lux.core.retelling import retold
from lux.core.transcript import StoredFile, ToolCall, ToolResult
from lux.grading.assertion import quoted
from lux.grading.grade import Run
from lux.grading.judging.question import Exhibit

_MOST_FILES = 20
_MOST_CHARS = 40_000


def work_of(run: Run) -> Iterator[Exhibit]:
    """Nothing, for a profile that only replies."""
    if run.transcript is None:
        return
    if calls := retold(event for event in run.transcript.events if isinstance(event, ToolCall | ToolResult)):
        yield Exhibit("The tool calls that were made", "tools", _within(calls, _MOST_CHARS))
    files = [file for file in run.transcript.files if not file.folder]
    for file in files[:_MOST_FILES]:
        content = _within(_content(file, run), 2 * _MOST_CHARS // min(len(files), _MOST_FILES))
        yield Exhibit(f"A file that was {file.change}", "file", f"Path: {quoted(file.path)}\n\n{content}")
    if rest := "\n".join(f"{file.change} {quoted(file.path)}" for file in files[_MOST_FILES:]):
        yield Exhibit("Further files, by name alone", "files", _within(rest, _MOST_CHARS // 10))


def _content(file: StoredFile, run: Run) -> str:
    if file.blob is None or run.workspace is None:
        return "" if file.link is None else f"(a link to {quoted(file.link)})"
    text = run.workspace.text(file.path) or ""
    if "\0" in text:
        return f"(not text: {file.size:,} bytes)"
    return f"[… the first {file.cut:,} bytes were not kept …]\n{text}" if file.cut else text


def _within(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"
