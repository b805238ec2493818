"""What the `claude-code` and `codex` drivers share: the candidate as a skill, in a set-up of its own."""

from __future__ import annotations

import shutil
from collections.abc import AsyncIterator, Mapping
from typing import ClassVar, NoReturn

from lux.core.child import Child
from lux.core.errors import InputError
from lux.core.files import cleared
from lux.core.hashing import digest
from lux.drivers.agent import Agent, AgentErrored, AgentFailed
from lux.drivers.agent_driver import AgentDriver
from lux.drivers.driver import Driver, DriverSetting
from lux.drivers.place import Place
from lux.models import wire
from lux.models.cli_program import Program, is_own_setting
from lux.models.provider import Blocked, CallFailed, InDoubt, Refused, TooLong
from lux.spec.cli_agents import CliProfile
from lux.spec.skill import SKILL_FILE
from lux.subjects.skill_name import skill_name


class CliAgent(Agent):
    skills: ClassVar[str]
    """The folder of the workspace in which the program looks for skills."""

    def __init__(
        self, program: Program, profile: CliProfile, setting: DriverSetting, options: object
    ) -> None:
        self.program = program
        self.setting = setting
        self.label = program.spec.label
        self.identity = digest("cli-agent/1", program.identity(), options)
        self.tariff = program.tariff
        self.commands = [program.argv] if len(program.argv) > 1 else []
        self.skill = skill_name(setting.subject.baseline)
        self.broken: str | None = None
        """Set when one unit shows that none can work, so that the rest cost nothing."""
        self._chosen = profile.env
        if self.skill in (None, ".", "..") and profile.workspace.subject_at is None:
            raise InputError(
                f"{program.title} would not see the subject, which has no `{SKILL_FILE}` with a `name`. "
                "Make a skill's folder the subject, or place it with `workspace: {subject_at: .}`."
            )

    def driver(self, profile: CliProfile) -> Driver:
        """The installed skill is no part of the agent's work, so no assertion or judge sees it."""
        ignore = (*profile.workspace.ignore, *([f"/{self.skills}/{self.skill}/"] if self.skill else []))
        workspace = profile.workspace.model_copy(update={"ignore": ignore})
        return AgentDriver(self, profile.model_copy(update={"workspace": workspace}), self.setting)

    def check(self) -> None:
        self.program.check_installed()
        self.program.login()

    def install(self, place: Place) -> None:
        """Make the candidate the only skill of its name, even if the fixtures hold another."""
        if self.broken:
            raise Blocked("bad_request", self.broken)
        for name in [name for name in place.env if is_own_setting(name) and name not in self._chosen]:
            del place.env[name]
        if self.skill is None or place.subject.is_relative_to(place.workspace / self.skills):
            return
        try:
            target = cleared(place.workspace, f"{self.skills}/{self.skill}")
            for path in place.candidate.contents:
                (target / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(place.subject / path, target / path)
        except OSError as error:
            raise Refused(f"Cannot install the skill: {place.shown(str(error))}.", retry=False) from None

    def variables(self, own: Mapping[str, str]) -> dict[str, str]:
        """The profile's `env` has the last word."""
        return {**own, **self._chosen}

    def give_up(self, reason: str) -> NoReturn:
        self.broken = reason
        raise AgentErrored(reason)


async def json_lines(child: Child, place: Place) -> AsyncIterator[Mapping[str, object]]:
    async for line in child.lines():
        if fields := wire.fields(wire.parse(line.encode())):
            yield fields
        elif line.strip():
            place.log(line)


def for_the_unit(failure: CallFailed, *, billed: bool) -> Exception:
    if isinstance(failure, TooLong):
        return AgentFailed(str(failure))
    return AgentErrored(str(failure)) if billed or isinstance(failure, InDoubt) else failure
