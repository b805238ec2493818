"""A unit's workspace as grading sees it: rebuilt from stored files, so that regrading needs no rerun."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

from lux.cases.case import Case
from lux.core.errors import InputError, UnitError
from lux.core.files import File, Files, cleared, inside, remove, write_files
from lux.core.process import Finished
from lux.core.threads import on_thread
from lux.core.transcript import StoredFile, Transcript
from lux.drivers.site import Site
from lux.models.provider import Refused
from lux.store.store import Store
from lux.subjects.candidate import Candidate

_MOST_LINKS = 16


@dataclass(frozen=True)
class StoredWorkspace:
    site: Callable[[], Site]
    """Made only for a command: reading stored files needs none of the user's code."""
    ignores: Callable[[str], bool]
    store: Store
    candidate: Callable[[], Candidate]
    case: Case
    transcript: Transcript
    of_attachments: bool = False

    @property
    def attachments(self) -> StoredWorkspace:
        return replace(self, of_attachments=True)

    @cached_property
    def _entries(self) -> Mapping[str, StoredFile]:
        if self.of_attachments:
            return {file.path: file for file in self.transcript.attachments}
        entries = {
            path: StoredFile(path, "added", size=len(file.data))
            for path, file in self.case.fixtures.items()
            if not self.ignores(path)
        }
        entries |= {file.path: file for file in (*self.transcript.prepared, *self.transcript.files)}
        return {path: file for path, file in entries.items() if file.change != "deleted"}

    @property
    def paths(self) -> list[str]:
        return sorted(path for path in self._entries if self.file(path))

    def file(self, path: str) -> StoredFile | None:
        found = self._entries.get(self._followed(path) or "")
        return found if found and not found.folder else None

    def exists(self, path: str) -> bool:
        real = self._followed(path)
        return real is not None and (
            real in self._entries or any(p.startswith(f"{real}/") for p in self._entries)
        )

    def read(self, path: str) -> bytes | None:
        if (file := self.file(path)) is None:
            return None
        return self.store.blob(file.blob) if file.blob else self.case.fixtures[file.path].data

    def text(self, path: str) -> str | None:
        data = self.read(path)
        return None if data is None else data.decode("utf-8-sig", "replace")

    def _followed(self, path: str) -> str | None:
        """Through the links that stay inside. None if one leads out."""
        for _ in range(_MOST_LINKS):
            if (plain := inside(os.path.normpath(path))) is None:
                return None
            pure = PurePosixPath(plain)
            steps = (self._entries.get(str(step)) for step in (*reversed(pure.parents), pure))
            if (link := next((step for step in steps if step and step.link), None)) is None:
                return plain
            path = str(PurePosixPath(link.path).parent / str(link.link) / pure.relative_to(link.path))
        return None

    async def run(self, argv: Sequence[str], files: Files, timeout: float) -> Finished:
        """In a new workspace: the fixtures, the set-up, the agent's changes, and last `files`."""
        changed = {
            file.path: File(self.store.blob(file.blob), file.executable)
            for file in self.transcript.files
            if file.blob
        }
        try:
            async with self.site().open(self.candidate(), self.case, 1) as place:
                await on_thread(lambda: self._restore(place.workspace, changed, files))
                if "/" in argv[0] and not self._can_run(argv[0]) and argv[0].removeprefix("./") not in files:
                    return Finished(127, f"There is no program `{argv[0]}`.", timed_out=False)
                finished = await place.run(argv, timeout, resolve=False)
        except (Refused, OSError, InputError) as error:
            raise UnitError(str(error)) from None
        if finished.code in place.sandbox.own_exit_codes:
            raise UnitError(f"The sandbox exited with {finished.code}. {finished.output[-1000:]}")
        return finished

    def _can_run(self, program: str) -> bool:
        """A program that the agent was to write is its failure if missing, and no accident."""
        if inside(program) is None or self.ignores(str(inside(program))):
            return True
        file = self.file(program)
        return file is not None and (
            file.executable if file.blob else self.case.fixtures[file.path].executable
        )

    def _restore(self, folder: Path, changed: Files, added: Files) -> None:
        for file in self.transcript.files:
            if file.change == "deleted":
                remove(cleared(folder, file.path))
        write_files(changed, folder)
        for file in self.transcript.files:
            if file.folder:
                cleared(folder, file.path).mkdir()
        links = []
        for file in self.transcript.files:
            if file.link is not None:
                links.append(link := cleared(folder, file.path))
                link.symlink_to(file.link)
        for link in [link for link in links if not Path(os.path.realpath(link)).is_relative_to(folder)]:
            link.unlink()
        write_files(added, folder)
