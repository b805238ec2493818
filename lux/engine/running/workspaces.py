"""What grading needs for agents' workspaces: their stored files, and the files that only graders see."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from lux.cases.case import Case
from lux.core.errors import InputError
from lux.core.file_sources import FileSources
from lux.core.files import Files, inside
from lux.core.transcript import Transcript
from lux.drivers.driver import DriverSetting
from lux.engine.setup.inputs import Inputs
from lux.grading.workspace import Workspace
from lux.spec.agent import AgentProfile
from lux.store.store import Store
from lux.subjects.candidate import Candidate

if TYPE_CHECKING:
    from lux.drivers.site import Site


class Workspaces:
    def __init__(self, inputs: Inputs, setting: Callable[[str], DriverSetting]) -> None:
        self._inputs = inputs
        self._setting = setting
        self._sites: dict[str, Site] = {}
        self._subject_root = Path(os.path.realpath(inputs.folder / inputs.subject.root))
        self._sources = FileSources(inputs.folder, [self._subject_root])

    def of(
        self,
        profile: str,
        store: Store,
        candidate: Callable[[], Candidate],
        case: Case,
        transcript: Transcript,
    ) -> Workspace | None:
        if not isinstance(spec := self._inputs.spec.profiles.get(profile), AgentProfile):
            return None
        from lux.drivers.site import Site, ignoring
        from lux.drivers.stored_workspace import StoredWorkspace

        def site() -> Site:
            if profile not in self._sites:
                self._sites[profile] = Site(spec, self._setting(profile))
            return self._sites[profile]

        return StoredWorkspace(site, ignoring(spec.workspace.ignore), store, candidate, case, transcript)

    def grader_files(self, written: object, command: Sequence[str]) -> Files:
        files = dict(self._sources.read(written)) if written else {}
        for path, file in files.items():
            if (twin := self._in_subject.get(file.data)) and Path(twin).name == Path(path).name:
                raise InputError(
                    f"`{twin}` is in the subject, where the agent can read it. Add it to `subject.exclude`."
                )
        for word in command[0 if "/" in command[0] else 1 :]:
            if self._is_checker(word) and str(inside(word)) not in files:
                files |= self._sources.read({word: word})
        return files

    def _is_checker(self, word: str) -> bool:
        """A file beside the campaign, which does not stand for the workspace's own of that name."""
        path, folder = inside(word), self._inputs.folder
        if path is None or not os.path.isfile(folder / path):  # noqa: PTH113 (never raises)
            return False
        if self._inputs.path and folder / path == self._inputs.path:
            return False
        baseline = self._inputs.baseline.contents
        return path not in baseline and not any(path in case.fixtures for case in self._inputs.cases)

    @cached_property
    def _in_subject(self) -> dict[bytes, str]:
        return {data: path for path, data in self._inputs.baseline.contents.items() if data.strip()}
