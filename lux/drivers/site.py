"""How one profile's workspaces are made, and cleared away."""

from __future__ import annotations

import asyncio
import os
import re
import shlex
import shutil
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from lux.cases.case import Case
from lux.core.child import scratch_folder
from lux.core.files import File, is_real_folder, remove, write_files
from lux.core.hashing import digest
from lux.core.process import Finished
from lux.core.templates import placeholders, render
from lux.core.threads import on_thread
from lux.drivers.code import Code
from lux.drivers.driver import DriverSetting
from lux.drivers.place import Place
from lux.drivers.sandbox import sandbox_for
from lux.models.provider import Refused
from lux.spec.agent import AgentProfile
from lux.subjects.candidate import Candidate

# Set by an outer lux, or leading to the campaign's folder or the caller's repository.
_NOT_INHERITED = ("LUX_HOME", "LUX_PROMPT", "OLDPWD", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_BRACES = re.compile(r"\\?\{\{[^{}\n]*\}\}")


class Site:
    def __init__(
        self,
        profile: AgentProfile,
        setting: DriverSetting,
        commands: Sequence[Sequence[str]] = (),
        readable: Iterable[Path] = (),
    ) -> None:
        self.profile = profile
        self._setting = setting
        self._inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        spec, folder = profile.workspace, setting.folder
        wrapper = [profile.sandbox.command] if profile.sandbox and profile.sandbox.command else []
        every_command = [*commands, *spec.setup, *spec.teardown, *wrapper]
        self.code = Code(folder, every_command, profile.depends_on, setting.subject.baseline.contents)
        self._sandbox = sandbox_for(profile.sandbox, folder, [*self.code.files, *readable])
        self.ignores = ignoring(spec.ignore)
        settings = {"workspace": {"setup", "subject_at", "ignore", "max_file_bytes", "max_unit_bytes"}}
        shaping = profile.model_dump(
            mode="json", include={**settings, "sandbox": True, "env": True}, exclude_defaults=True
        )
        self.identity = digest("site/1", {"workspace": {}} | shaping, self.code.identity)

    def check(self) -> None:
        self._sandbox.check()

    def filled_in(self, candidate: Candidate, case: Case) -> Mapping[str, object]:
        """The fields that go into the candidate. Braces that name no field are an agent's own text."""
        texts = (candidate.files.get(path, "") for path in self._setting.subject.templates)
        return {
            name: case.fields[name] for text in texts for name in placeholders(text) if name in case.fields
        }

    @asynccontextmanager
    async def open(
        self, candidate: Candidate, case: Case, repetition: int, keep_at: Path | None = None
    ) -> AsyncIterator[Place]:
        """With its fixtures, the candidate, and the set-up done. A broken set-up raises `Refused`."""
        try:
            root = scratch_folder()
        except OSError as error:
            raise Refused(f"Cannot make a workspace: {error}.", retry=False) from None
        place = Place(
            root,
            self.profile,
            self._sandbox,
            self._setting.folder,
            self._inherited,
            (candidate, case, repetition),
        )
        stops_at_once = False
        try:
            await self._set_up(place)
            yield place
        except asyncio.CancelledError:
            stops_at_once = True
            raise
        finally:
            try:
                await place.end_agents()
                if not stops_at_once:
                    await self._tear_down(place)
            finally:
                await place.close()
                await on_thread(lambda: self._clear_away(place, keep_at))

    async def _set_up(self, place: Place) -> None:
        try:
            if place.is_small:
                self._furnish(place)
            else:
                await on_thread(lambda: self._furnish(place))
        except OSError as error:
            raise Refused(f"Cannot fill the workspace: {place.shown(str(error))}.", retry=False) from None
        for command in self.profile.workspace.setup:
            finished = await place.run(command, self.profile.workspace.timeout)
            if finished.code != 0:
                raise Refused(f"The set-up command {self._how(command, finished)}", retry=False)

    def _furnish(self, place: Place) -> None:
        for folder in (place.workspace, place.artifacts, place.home, place.subject):
            folder.mkdir(parents=True, exist_ok=True)
        write_files(place.case.fixtures, place.workspace)
        candidate, contents = place.candidate, dict(place.candidate.contents)
        if values := self.filled_in(candidate, place.case):
            for path in candidate.files.keys() & self._setting.subject.templates:
                contents[path] = _filled(candidate.files[path], values).encode()
        files = {path: File(data, path in candidate.executables) for path, data in contents.items()}
        write_files(files, place.subject)

    async def _tear_down(self, place: Place) -> None:
        """A failure is told, but costs no result that was paid for."""
        for command in self.profile.workspace.teardown:
            try:
                finished = await place.run(command, self.profile.workspace.timeout)
            except Refused as error:
                self._setting.notify(f"Tear-down: {error}")
            else:
                if finished.code != 0:
                    self._setting.notify(f"The tear-down command {self._how(command, finished)}")

    def _how(self, command: Sequence[str], finished: Finished) -> str:
        limit = f"ran for over {self.profile.workspace.timeout:g} s (`workspace.timeout`)"
        how = limit if finished.timed_out else f"exited with {finished.code}"
        return f"`{shlex.join(command)}` {how}. {finished.output[-1000:]}".strip()

    def _clear_away(self, place: Place, keep_at: Path | None) -> None:
        if keep_at and is_real_folder(place.workspace):
            # What cannot be moved, such as a pipe, is left out.
            with suppress(OSError):
                remove(keep_at)
                keep_at.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(place.workspace, keep_at)
        remove(place.root)


@cache
def ignoring(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    return GitIgnoreSpec.from_lines(patterns).match_file


def _filled(text: str, values: Mapping[str, object]) -> str:
    def fill(braces: re.Match[str]) -> str:
        names = placeholders(braces[0].removeprefix("\\"))
        return render(braces[0], values) if names and names[0] in values else braces[0]

    return _BRACES.sub(fill, text)
