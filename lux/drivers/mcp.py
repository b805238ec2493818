"""Runs a candidate MCP server, and calls its tools directly or through a chat model.

The server's session is one attempt that costs nothing. Each model call inside it is reserved, settled
and reused by itself, so a killed unit starts its server again and pays for no reply twice.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

import orjson

from lux.cases.case import Case
from lux.core.errors import InputError
from lux.core.hashing import digest
from lux.core.money import ZERO, Usage
from lux.core.replies import Message, Reply
from lux.core.templates import as_text
from lux.core.transcript import EarlierCall, Said, Tool, ToolCall, ToolResult
from lux.drivers.agent import Agent, AgentErrored, AgentFailed, Conversation, Spent
from lux.drivers.agent_driver import AgentDriver
from lux.drivers.driver import DriverSetting
from lux.drivers.place import Place
from lux.ledger.ledger import Purpose
from lux.models.metered import Cashier, Meter
from lux.models.tool_use import Step, ToolUse
from lux.spec.mcp import McpProfile
from lux.subjects.candidate import Candidate

if TYPE_CHECKING:
    from lux.drivers.mcp_client import Connection

Ask = Callable[[ToolUse], Awaitable[Reply]]
_UNFINISHED = {
    "length": "The model's reply was cut off at the output limit. Raise `max_output_tokens`.",
    "refusal": "The model refused to answer.",
    "too_long": "The conversation is too long for the model.",
}
_USUAL_STEPS = 2


class McpDriver(AgentDriver):
    def __init__(self, profile: McpProfile, setting: DriverSetting) -> None:
        if find_spec("mcp") is None:
            raise InputError(
                'Driver `mcp` needs the extra `mcp`. In lux\'s folder, run: pip install ".[mcp]"'
            )
        self._model = setting.model(profile.model) if profile.model else None
        self._server = _Server(profile, self._model.identity if self._model else None)
        super().__init__(self._server, profile, setting)
        self.reports |= {"tool list"}

    @cached_property
    def meter(self) -> Meter:
        return self._model.meter if self._model else self.attempt_meter

    @cached_property
    def attempt_meter(self) -> Meter:
        return Meter("mcp", "mcp", call_limit=ZERO, hook=self.site.code)

    def ceiling(self, candidate: Candidate, case: Case) -> Usage | None:
        longest = ToolUse((), (Message("user", " " * self._server.profile.max_request_bytes),))
        return self._model.tools_ceiling(longest) if self._model else None

    def calls(self, case: Case) -> int:
        return 1 + (self._server.profile.max_steps * len(case.prompts) if self._model else 0)

    def likely_calls(self, case: Case) -> float:
        return min(self.calls(case), 1 + _USUAL_STEPS * len(case.prompts))

    def check_case(self, case: Case) -> None:
        if self._model and not all(prompt.strip() for prompt in case.prompts):
            raise InputError(f"Case `{case.id}` has no prompt for the model. Add `defaults.prompt`.")
        if not self._model and case.turns:
            raise InputError(f"Case `{case.id}` has `turns`, which need a model. Give the profile one.")
        if not self._model and (call := _named_call(case)) and not isinstance(call.input, dict):
            raise InputError(
                f'Case `{case.id}`: write `arguments` as a JSON object, such as {{"city": "Oslo"}}.'
            )

    def agent_for(self, cashier: Cashier, purpose: Purpose, key: str) -> Agent:
        if (model := self._model) is None:
            return self._server

        async def ask(use: ToolUse) -> Reply:
            result, _ = await model.ask_with_tools(cashier, digest("mcp-step/1", key, use), purpose, use)
            return result.reply

        server = copy(self._server)
        server.ask = ask
        return server


class _Server(Agent):
    label = "mcp"
    ask: Ask | None = None

    def __init__(self, profile: McpProfile, model: str | None) -> None:
        self.profile = profile
        self.commands = [profile.command]
        self._has_model = model is not None
        limits = (profile.max_steps, profile.max_request_bytes) if model else None
        self.identity = digest("mcp/1", profile.command, profile.on_error, model, limits)

    def check(self) -> None:
        import_module("lux.drivers.mcp_client")  # Slow, so it must not count toward a unit's time.

    def sees(self, case: Case) -> object:
        return None if self._has_model else _named_call(case)

    async def start(self, place: Place) -> Conversation:
        from lux.drivers.mcp_client import Connection

        child = await place.spawn(place.resolved(self.profile.command))
        return _Session(self.profile, place, Connection(child, place), self.ask)


class _Session(Conversation):
    def __init__(self, profile: McpProfile, place: Place, connection: Connection, ask: Ask | None) -> None:
        self._profile = profile
        self._place = place
        self._connection = connection
        self._ask = ask
        self._history: list[Message | Step] = []
        self._model_calls: list[EarlierCall] = []

    async def send(self, prompt: str) -> str:
        with self._server_faults():
            # Asked at each turn, as a call may change what the server offers.
            tools = self._place.tools = await self._connection.tools()
            if self._ask:
                return await self._chat(self._ask, prompt, tools)
            if call := _named_call(self._place.case):
                return (await self._use(call)).text
            return as_text(tools)

    def spent(self) -> Spent:
        return Spent(Usage(), ZERO, earlier_calls=tuple(self._model_calls))

    async def close(self) -> None:
        await self._connection.close()

    async def _chat(self, ask: Ask, prompt: str, tools: tuple[Tool, ...]) -> str:
        if not self._history and (instructions := await self._connection.instructions()).strip():
            self._history.append(Message("system", instructions))
        self._history.append(Message("user", prompt))
        for _ in range(self._profile.max_steps):
            reply = await self._reply(ask, ToolUse(tools, tuple(self._history)))
            if not (calls := reply.transcript.tool_calls if reply.transcript else ()):
                self._history.append(Message("assistant", reply.text))
                return reply.text
            if reply.text.strip():
                self._place.record(Said("assistant", reply.text))
            step = len(self._history)
            calls = tuple(replace(call, id=call.id or f"call_{step}_{n}") for n, call in enumerate(calls))
            self._history.append(Step(reply.text, calls, tuple([await self._use(call) for call in calls])))
        raise AgentFailed(
            f"The model was still calling tools after {self._profile.max_steps} steps (`max_steps`)."
        )

    async def _reply(self, ask: Ask, use: ToolUse) -> Reply:
        if use.size > self._profile.max_request_bytes:
            raise AgentFailed(
                f"The conversation passed {self._profile.max_request_bytes:,} bytes (`max_request_bytes`)."
            )
        # The timeout is the server's: a slow or throttled provider must not become a failed unit.
        with self._place.clock_stopped():
            reply = await ask(use)
        self._model_calls.append(
            EarlierCall(reply.usage, None if reply.cost_usd is None else float(reply.cost_usd))
        )
        if reply.finish != "stop":
            raise AgentFailed(_UNFINISHED[reply.finish])
        return reply

    async def _use(self, call: ToolCall) -> ToolResult:
        self._place.record(call)
        result = await self._connection.call(call)
        self._place.record(result := replace(result, text=self._place.shown(result.text)))
        return result

    @contextmanager
    def _server_faults(self) -> Iterator[None]:
        from lux.drivers.mcp_client import ServerBroke

        try:
            yield
        except ServerBroke as broke:
            raise (AgentFailed if self._profile.on_error == "fail" else AgentErrored)(str(broke)) from None


def _named_call(case: Case) -> ToolCall | None:
    if not (tool := case.fields.get("tool")):
        return None
    arguments = case.fields.get("arguments") or {}
    if isinstance(arguments, str):
        try:
            arguments = orjson.loads(arguments)
        except ValueError:
            return ToolCall(as_text(tool), arguments)
    return ToolCall(as_text(tool), arguments)
