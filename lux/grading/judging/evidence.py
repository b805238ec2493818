"""What a judge may be shown besides the task and the reply. Each part is shown whole."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lux.core.retelling import retold
from lux.core.transcript import Event, Interrupt, Said, ToolCall, ToolResult
from lux.grading.assertion import CannotGrade, quoted
from lux.grading.globs import filled_path, matching
from lux.grading.grade import Run
from lux.grading.judging.question import Exhibit
from lux.grading.judging.work import work_of


def task_of(run: Run) -> str:
    """In a conversation, a reply makes sense only after all that was said before it."""
    if not run.transcript or len(run.transcript.turns) < 2:
        return run.prompt
    earlier = run.transcript.events[: run.transcript.turns[-2].events]
    return retold([*(event for event in earlier if isinstance(event, Said)), Said("user", run.prompt)])


def exhibits(run: Run, sees: Sequence[str], files: Sequence[str]) -> Iterator[Exhibit]:
    events: Sequence[Event] = run.transcript.events if run.transcript else ()
    if not any(isinstance(event, Said) for event in events):
        events = (Said("user", run.prompt), *events, Said("assistant", run.output))
    if "conversation" in sees:
        shown = events if "tool_calls" in sees else [e for e in events if isinstance(e, Said | Interrupt)]
        yield Exhibit("The conversation", "conversation", retold(shown))
    elif "tool_calls" in sees:
        calls = retold(event for event in events if isinstance(event, ToolCall | ToolResult))
        yield Exhibit("The tool calls that were made", "tools", calls or "(none)")
    if "work" in sees:
        yield from work_of(run)
    for glob in files if run.workspace else ():
        yield from _files(run, filled_path(glob, run.values))


def _files(run: Run, glob: str) -> Iterator[Exhibit]:
    assert run.workspace is not None
    if not (paths := matching(run.workspace, glob)):
        yield Exhibit("A file that was looked for", "file", f"There is no file {quoted(glob)}.")
    for path in paths:
        file, text = run.workspace.file(path), run.workspace.text(path) or ""
        if file and file.cut:
            raise CannotGrade(
                f"`{path}` has {file.size:,} bytes and only its end was kept, but a judge sees a file whole. "
                "Raise `workspace.max_file_bytes` and `max_unit_bytes`."
            )
        # The name is the agent's to choose, so it too stands inside the fence.
        content = f"(not text: {file.size:,} bytes)" if file and "\0" in text else text
        yield Exhibit("A file that was left in the workspace", "file", f"Path: {quoted(path)}\n\n{content}")
