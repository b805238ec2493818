"""Where one unit runs: its folders, its processes, and the record of what happens there."""

from __future__ import annotations

import asyncio
import os
import shlex
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import orjson

from lux.cases.case import Case
from lux.core.child import LOG_BYTES, Child
from lux.core.process import Finished
from lux.core.storable_events import clean, fit_to_store
from lux.core.text import shorten
from lux.core.transcript import Event, Interrupt, InterruptKind, Tool
from lux.drivers.agent import AgentFailed
from lux.drivers.code import file_beside
from lux.drivers.sandbox import Sandbox, Wrapper
from lux.models.provider import Refused
from lux.spec.agent import AgentProfile
from lux.subjects.candidate import Candidate
from lux.subjects.skill_name import skill_name

_FEW_FILES, _FEW_BYTES = 8, 100_000
_EVENT_BYTES = 200
# A lower limit on stored files is no reason to fail a talkative agent.
_LEAST_TRANSCRIPT_BYTES = 20_000_000


class Place:
    def __init__(
        self,
        root: Path,
        profile: AgentProfile,
        sandbox: Sandbox,
        folder: Path,
        inherited: Mapping[str, str],
        unit: tuple[Candidate, Case, int],
    ) -> None:
        self.candidate, self.case, self.repetition = unit
        self.root = root
        self.workspace, self.artifacts, self.home = root / "workspace", root / "artifacts", root / "home"
        subject_at = profile.workspace.subject_at
        self.subject = root / "subject" if subject_at is None else self.workspace / subject_at
        self.sandbox = sandbox
        self.env = {**inherited, **sandbox.environment(self.home), **profile.env, "PWD": str(self.workspace)}
        self.env |= {"LUX_SUBJECT_DIR": str(self.subject), "LUX_ARTIFACTS_DIR": str(self.artifacts)}
        self.env |= {"LUX_RUN_DIR": str(root), "LUX_REPETITION": str(self.repetition)}
        self.env["LUX_CASE_ID"] = self.case.id.replace("\0", "")
        self.events: list[Event] = []
        self.answer: Callable[[Interrupt], Awaitable[Interrupt]] = _unanswered
        self.clock_stopped: Callable[[], AbstractContextManager[None]] = nullcontext
        self.tools: tuple[Tool, ...] = ()
        self._folder = folder
        self._room = self._most_bytes = max(profile.workspace.max_unit_bytes, _LEAST_TRANSCRIPT_BYTES)
        self._log = ""
        self._agents: list[Child] = []
        self._commands: list[Child] = []

    @property
    def skill(self) -> str | None:
        return skill_name(self.candidate)

    @property
    def is_small(self) -> bool:
        """Whether writing its first files takes less time than handing that to a thread would."""
        fixtures, candidate = self.case.fixtures, self.candidate
        few = len(fixtures) + len(candidate.contents) <= _FEW_FILES
        return few and candidate.size + sum(len(file.data) for file in fixtures.values()) <= _FEW_BYTES

    def resolved(self, argv: Sequence[str]) -> list[str]:
        """A word that names a file in the workspace, the subject or beside the campaign means that file."""
        places = (self.workspace, self.subject, self._folder)
        words = []
        for index, word in enumerate(argv):
            found = next(filter(None, (file_beside(word, each, first=not index) for each in places)), None)
            here = found is None or found == Path(os.path.normpath(self.workspace / word))
            words.append(word if here else str(found))
        return words

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> Child:
        """Start a program in the workspace and the sandbox. Raises `Refused` if it cannot start."""
        self._agents.append(child := self._start(argv, env, lingers=False))
        return child

    async def run(self, argv: Sequence[str], timeout: float, *, resolve: bool = True) -> Finished:
        """Run a command of the user's. What it leaves running, such as a server, lives until `close`."""
        words = self.resolved(argv) if resolve else argv
        self._commands.append(child := self._start(words, None, lingers=True))
        code = await child.finish(timeout)
        return Finished(code, self.shown(child.log), timed_out=code is None)

    def _start(self, argv: Sequence[str], env: Mapping[str, str] | None, *, lingers: bool) -> Child:
        variables = {**self.env, **(env or {})}
        program = str(self.workspace / argv[0]) if "/" in argv[0] else argv[0]
        if not isinstance(self.sandbox, Wrapper):
            if not (found := shutil.which(program, path=variables.get("PATH"))):
                advice = "Make it executable" if os.path.lexists(program) else "Install it, or give its path"
                raise Refused(f"Cannot run `{argv[0]}`. {advice}.", retry=False)
            argv = [found, *argv[1:]]
        wrapped = self.sandbox.wrapped(argv, self.root, self.workspace)
        try:
            return Child(wrapped, self.workspace, variables, lingers=lingers)
        except OSError as error:
            raise Refused(
                f"Cannot run `{shorten(shlex.join(argv))}`: {error.strerror}.", retry=False
            ) from None

    def record(self, event: Event) -> None:
        event = fit_to_store(event)
        self._room -= len(orjson.dumps(event)) + _EVENT_BYTES
        if self._room < 0:
            raise AgentFailed(
                f"Its transcript passed {self._most_bytes:,} bytes (`workspace.max_unit_bytes`), "
                "and it was stopped."
            )
        self.events.append(event)

    async def ask(self, kind: InterruptKind, request: str) -> Interrupt:
        """Have the answerer answer the agent. The agent's time stands still meanwhile."""
        return await self.answer(Interrupt(kind, clean(request)))

    def log(self, text: str) -> None:
        self._log = f"{self._log}{text}\n"[-LOG_BYTES:]

    @property
    def logged(self) -> str:
        return self.shown(self._log + "".join(child.log for child in self._agents))[-LOG_BYTES:]

    def shown(self, text: str) -> str:
        """For a message: without keys, or the folder's random name."""
        return clean(text.replace(f"{self.workspace}/", "").replace(str(self.root), "…")).strip()

    async def end_agents(self) -> None:
        await _end(self._agents)

    async def close(self) -> None:
        await _end([*self._agents, *self._commands])


async def _end(children: Sequence[Child]) -> None:
    await asyncio.gather(*(child.end() for child in children if not child.ended))


async def _unanswered(interrupt: Interrupt) -> Interrupt:
    return interrupt
