"""Runs Codex: one process a turn, each resuming the thread of the last."""

from __future__ import annotations

import re

from lux.core.money import ZERO, Usage
from lux.core.transcript import Event, ToolResult
from lux.drivers.agent import AgentErrored, Conversation, Spent
from lux.drivers.cli_agent import CliAgent, for_the_unit, json_lines
from lux.drivers.codex_home import CodexHome, check_cache_folder
from lux.drivers.driver import Driver, DriverSetting
from lux.drivers.place import Place
from lux.models.codex import Codex
from lux.models.codex_stream import CodexStream
from lux.spec.cli_agents import CodexProfile

_NO_SANDBOX = "danger-full-access"
_SANDBOX_BROKE = re.compile(r"(bwrap|sandbox-exec): ")


class CodexAgent(CliAgent):
    program: Codex
    skills = ".agents/skills"

    def __init__(self, profile: CodexProfile, setting: DriverSetting) -> None:
        mode = profile.sandbox_mode or (_NO_SANDBOX if profile.sandbox else "workspace-write")
        self.confines_itself = mode != _NO_SANDBOX
        self._home_apart = self.confines_itself and not profile.sandbox
        self._config: dict[str, object] = {"sandbox_mode": mode}
        if setting.subject.tune == "description":
            self._config["features.omit_skill_descriptions"] = False
        self._config |= profile.config
        super().__init__(Codex(profile.as_model(), setting.folder), profile, setting, self._config)

    def check(self) -> None:
        super().check()
        if self._home_apart:
            check_cache_folder()
        if self.tariff is None:
            self.setting.notify(
                f"{self.label} has no known price, and Codex reports no cost. "
                f"Give profile `{self.setting.profile}` a `model` in the price table, or a `price`."
            )
        if self.setting.subject.tune == "description":
            self.setting.notify(
                "Some versions of Codex list skills by name alone. lux has it show their descriptions, "
                "as `features.omit_skill_descriptions = false` does in your own `config.toml`."
            )

    async def start(self, place: Place) -> Conversation:
        self.install(place)
        login = self.program.ready()
        folder = self.program.furnish(place.home, login, self._config)
        apart = CodexHome(folder) if self._home_apart else None
        own = {"HOME": str(place.home), "CODEX_HOME": str(apart.path if apart else folder), **login.variables}
        place.env |= self.variables(own)
        return CodexTalk(self, place, apart)


class CodexTalk(Conversation):
    def __init__(self, agent: CodexAgent, place: Place, home: CodexHome | None) -> None:
        self._agent = agent
        self._place = place
        self._home = home
        self._thread: str | None = None
        self._usage: Usage | None = Usage()

    def spent(self) -> Spent:
        return Spent(self._usage, ZERO if self._usage == Usage() else None, self._agent.program.model)

    async def send(self, prompt: str) -> str:
        program = self._agent.program
        stream = CodexStream(program)
        child = await self._place.spawn(program.arguments(self._thread))
        before, self._usage = self._usage, None
        child.write(prompt.encode())
        child.close_input()
        async for line in json_lines(child, self._place):
            for event in stream.feed(line):
                self._place.record(event)
                self._check_sandbox(event)
        if failure := stream.failure(await child.wait(), self._place.shown(child.log)):
            error = for_the_unit(failure, billed=stream.answered)
            if not stream.answered and not isinstance(error, AgentErrored):
                self._usage = before
            raise error
        self._thread, self._usage = stream.thread, stream.usage
        return stream.text

    def _check_sandbox(self, event: Event) -> None:
        """If no command can start, that is the machine's doing and not the candidate's."""
        failed = isinstance(event, ToolResult) and event.is_error and event.text
        if self._agent.confines_itself and failed and _SANDBOX_BROKE.match(failed):
            self._agent.give_up(
                f"Codex cannot make its sandbox here: {self._place.shown(failed)[:300]} "
                "Allow unprivileged user namespaces, or give the profile a `sandbox` and no `sandbox_mode`."
            )

    async def close(self) -> None:
        if self._home:
            await self._place.end_agents()
            self._home.close()


def build(profile: CodexProfile, setting: DriverSetting) -> Driver:
    return CodexAgent(profile, setting).driver(profile)
