"""What an agent did on the way to an output, in the form that a label keeps and a judge is shown again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from lux.cases.case import Case
from lux.core.files import Files
from lux.core.process import Finished
from lux.core.retelling import retold
from lux.core.transcript import FORMAT, StoredFile, Transcript
from lux.grading.assertion import CannotGrade
from lux.grading.grade import Run
from lux.store.store import Store

_MOST_FILE_BYTES = 200_000


def activity_of(transcript: Transcript, case: Case, store: Store) -> dict[str, object]:
    """Leaves out times and the ids of tool calls, which differ between two runs that did the same."""
    files: dict[str, str | None] = dict.fromkeys(case.fixtures)
    for file in (*transcript.prepared, *transcript.files):
        files.pop(file.path, None)
        if file.change != "deleted" and not file.folder:
            files[file.path] = _text(file, store) if file in transcript.files else None
    return {
        "events": [
            {key: v for key, v in asdict(event).items() if key != "id"} for event in transcript.events
        ],
        "turns": [turn.events for turn in transcript.turns],
        "files": files,
    }


def _text(file: StoredFile, store: Store) -> str | None:
    if file.blob is None or file.cut or file.size > _MOST_FILE_BYTES:
        return None
    try:
        text = store.blob(file.blob).decode("utf-8-sig")
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text


def _transcript(activity: Any) -> Transcript:
    data = {
        **dict.fromkeys(("files", "attachments", "prepared", "earlier_calls"), ()),
        "events": [dict(event) for event in activity["events"]],
        "turns": [{"reply": "", "events": count, "files": []} for count in activity["turns"]],
    }
    return Transcript.from_data(data, FORMAT)


def with_activity(run: Run, activity: Any) -> Run:
    if activity is None:
        return run
    transcript = _transcript(activity)
    return replace(
        run, transcript=transcript, events=transcript.events, workspace=_KeptFiles(activity["files"])
    )


def activity_text(activity: Any) -> str:
    """Empty if there was nothing but one prompt and its reply."""
    if activity is None:
        return ""
    events = _transcript(activity).events
    told = [retold(events)] if any(event.type != "message" for event in events) or len(events) > 2 else []
    files = (f"[file] {path}\n{text}" for path, text in activity["files"].items() if text is not None)
    return "\n".join([*told, *files])


@dataclass(frozen=True)
class _KeptFiles:
    """A workspace, as far as a label keeps it: every name, and the text that the agent wrote."""

    texts: Mapping[str, str | None]

    @property
    def paths(self) -> list[str]:
        return sorted(self.texts)

    @property
    def attachments(self) -> _KeptFiles:
        return _KeptFiles({})

    def ignores(self, path: str) -> bool:
        return False

    def exists(self, path: str) -> bool:
        return any(f"{each}/".startswith(f"{path}/") for each in self.texts)

    def file(self, path: str) -> StoredFile | None:
        data = self.read(path)
        return None if data is None else StoredFile(path, "added", size=len(data))

    def read(self, path: str) -> bytes | None:
        return None if (text := self.text(path)) is None else text.encode()

    def text(self, path: str) -> str | None:
        if path in self.texts and self.texts[path] is None:
            raise CannotGrade(
                f"The label has no copy of `{path}`: it keeps only text files that the agent wrote, of up to "
                f"{_MOST_FILE_BYTES:,} bytes. Narrow the profile's `files`."
            )
        return self.texts.get(path)

    async def run(self, argv: Sequence[str], files: Files, timeout: float) -> Finished:
        raise CannotGrade("No command can be run on a label's files.")
