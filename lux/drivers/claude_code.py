"""Runs Claude Code: one process a turn, each resuming the session of the last."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import Decimal

from lux.core.child import Child
from lux.core.money import ZERO, Usage, dollars
from lux.drivers.agent import AgentErrored, AgentFailed, Conversation, Spent
from lux.drivers.claude_code_asking import answer_to
from lux.drivers.cli_agent import CliAgent, for_the_unit, json_lines
from lux.drivers.driver import Driver, DriverSetting
from lux.drivers.place import Place
from lux.models import wire
from lux.models.claude_code import ClaudeCode, user_line
from lux.models.claude_code_stream import OVER_BUDGET, ClaudeStream
from lux.models.cli_program import count, objects
from lux.models.provider import InDoubt
from lux.spec.cli_agents import ClaudeCodeProfile
from lux.spec.conversation import ScriptAnswerer

# From this version on, a resumed session reports the totals of all its turns.
_CARRIES_TOTALS = (2, 1, 277)
_LONGEST_RETRY_MS = 60_000


class ClaudeCodeAgent(CliAgent):
    program: ClaudeCode
    skills = ".claude/skills"

    def __init__(self, profile: ClaudeCodeProfile, setting: DriverSetting) -> None:
        self.profile = profile
        self.options = ["--permission-mode", profile.permission_mode]
        self.options += ["--allowedTools", "Skill", *profile.allowed_tools]
        self.options += ["--disallowedTools", *profile.disallowed_tools] if profile.disallowed_tools else []
        self.options += ["--max-turns", str(profile.max_turns)] if profile.max_turns else []
        super().__init__(ClaudeCode(profile.as_model(), setting.folder), profile, setting, self.options)
        # It goes by its own prices.
        self.enforces_cost_limit = profile.price is None
        version = tuple(map(int, re.findall(r"\d+", self.program.version or "")[:3]))
        self.carries_totals = version >= _CARRIES_TOTALS

    async def start(self, place: Place) -> Conversation:
        self.install(place)
        place.env |= self.variables(self.program.environment(place.home, self.program.ready()))
        return ClaudeCodeTalk(self, place)


class ClaudeCodeTalk(Conversation):
    def __init__(self, agent: ClaudeCodeAgent, place: Place) -> None:
        self._agent = agent
        self._place = place
        self._can_ask = agent.profile.answerer != ScriptAnswerer() or place.case.persona is not None
        self._session: str | None = None
        self._usage: Usage | None = Usage()
        self._cost: Decimal | None = ZERO
        self._model: str | None = None
        self._unreported = False

    def spent(self) -> Spent:
        if self._unreported:
            return Spent(model=self._model)
        return Spent(self._usage, None if self._agent.profile.price else self._cost, self._model)

    async def send(self, prompt: str) -> str:
        stream = ClaudeStream(self._agent.program)
        child = await self._place.spawn(self._arguments())
        self._unreported = True
        child.write(user_line(prompt))
        if not self._can_ask:
            child.close_input()
        async for line in json_lines(child, self._place):
            for event in stream.feed(line):
                self._place.record(event)
            await self._attend(line, child)
        failure = stream.failure(await child.wait(), self._place.shown(child.log))
        self._model = stream.model or self._model
        if not isinstance(failure, InDoubt):
            self._count(stream, failed=failure is not None)
        if failure:
            raise for_the_unit(failure, billed=stream.answered)
        self._session = wire.string(stream.result.get("session_id"))
        self._tell_of_denials(stream.result)
        if stream.result.get("subtype") == OVER_BUDGET:
            limit = dollars(self._agent.profile.max_cost_usd)
            raise AgentFailed(f"It was stopped at its {limit} (`max_cost_usd`).", over_cost_limit=True)
        return stream.text

    def _arguments(self) -> list[str]:
        agent = self._agent
        # The limit is for one process, whatever the totals that it reports.
        left = max(agent.profile.max_cost_usd - (self._cost or ZERO), Decimal("0.000001"))
        argv = [*agent.program.arguments(left), *agent.options]
        argv += ["--permission-prompt-tool", "stdio"] if self._can_ask else []
        return [*argv, f"--resume={self._session}"] if self._session else argv

    async def _attend(self, line: Mapping[str, object], child: Child) -> None:
        kind = line.get("type"), line.get("subtype")
        if kind == ("system", "init"):
            self._check_set_up(line)
        elif kind == ("system", "api_retry") and (count(line, "retry_delay_ms") or 0) > _LONGEST_RETRY_MS:
            raise AgentErrored("The server told Claude Code to wait for over a minute. Try again later.")
        elif kind[0] == "control_request":
            child.write(await answer_to(line, self._place))
        elif kind[0] == "result":
            child.close_input()

    def _check_set_up(self, init: Mapping[str, object]) -> None:
        tools = init.get("tools")
        if self._place.skill and isinstance(tools, list) and "Skill" not in tools:
            self._agent.give_up(
                "Claude Code started without its Skill tool, so no skill could trigger. "
                "Check `disallowed_tools`, `command`, `env` and any managed settings."
            )

    def _count(self, stream: ClaudeStream, *, failed: bool) -> None:
        self._unreported = False
        if failed and not stream.answered:
            return
        carried = self._agent.carries_totals
        usage_before = Usage() if carried and stream.usage_is_running_total else self._usage
        cost_before = ZERO if carried else self._cost
        self._usage = None if usage_before is None or stream.usage is None else usage_before + stream.usage
        self._cost = None if cost_before is None or stream.cost is None else cost_before + stream.cost

    def _tell_of_denials(self, result: Mapping[str, object]) -> None:
        for denial in () if self._can_ask else objects(result.get("permission_denials")):
            self._agent.setting.notify(
                f"Profile `{self._agent.setting.profile}` was denied the tool `{denial.get('tool_name')}`. "
                "If the task needs it, list it in `allowed_tools`, or set an `answerer`."
            )


def build(profile: ClaudeCodeProfile, setting: DriverSetting) -> Driver:
    return ClaudeCodeAgent(profile, setting).driver(profile)
