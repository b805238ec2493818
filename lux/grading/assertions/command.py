"""An assertion that runs a command, such as hidden tests, on what the agent left."""

from __future__ import annotations

import shlex
from functools import partial
from typing import ClassVar

from lux.core.files import Files, files_digest
from lux.core.templates import render
from lux.grading.assertion import Assertion, Marker, Needs
from lux.grading.globs import workspace_of
from lux.grading.grade import Mark, Run
from lux.grading.tools import Tools
from lux.spec.agent import Command
from lux.spec.base import Data, Duration

_OUTPUT_CHARS = 1500


class CommandExitsZero(Assertion):
    """`command` exits with 0 in a copy of the workspace, to which `files` are added."""

    command: Command
    files: Data = None
    """Files that the agent never sees, written as `fixtures` are."""
    timeout: Duration = 120

    needs: ClassVar[Needs] = "files"
    unkeyed: ClassVar[frozenset[str]] = frozenset({"files"})

    @classmethod
    def from_shorthand(cls, value: object) -> object:
        """`value`, the key of most assertions, stands for `command`."""
        if isinstance(value, dict) and "command" not in value:
            return {"command" if key == "value" else key: item for key, item in value.items()}
        return value

    @property
    def pass_fail(self) -> bool:
        return True

    def templates(self) -> tuple[str, ...]:
        return self.command

    def load(self, tools: Tools) -> Marker:
        files = tools.grader_files(self.files, self.command)
        return Marker(partial(self._mark, files), files_digest(files))

    async def _mark(self, files: Files, run: Run) -> Mark:
        argv = [render(word, run.values) for word in self.command]
        finished = await workspace_of(run).run(argv, files, self.timeout)
        if (finished.code == 0) != self.negated and not finished.timed_out:
            return Mark(1.0, True)
        how = (
            f"was stopped after {self.timeout:g} s" if finished.timed_out else f"exited with {finished.code}"
        )
        reason = f"Expected `{shlex.join(argv)}` {'not ' * self.negated}to exit with 0; it {how}."
        if cut := [file.path for file in run.transcript.files if file.cut] if run.transcript else []:
            reason += f" Only the end of `{cut[0]}` was kept (`workspace.max_file_bytes`)."
        return Mark(0.0, False, f"{reason}\n{finished.output[-_OUTPUT_CHARS:]}".strip())
