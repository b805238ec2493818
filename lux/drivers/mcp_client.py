"""The official MCP client, connected to a server that lux started, sandboxes and ends itself."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeVar

import anyio
from mcp import Client, MCPError, types
from mcp.shared.message import SessionMessage

from lux.core.child import Child, Flood
from lux.core.templates import as_text
from lux.core.text import storable
from lux.core.transcript import Tool, ToolCall, ToolResult
from lux.drivers.place import Place

T = TypeVar("T")
_MOST_PAGES = 1000


class ServerBroke(Exception):
    pass


class Connection:
    """The client lives in a task of its own, as it must be entered and left in the same one."""

    def __init__(self, child: Child, place: Place) -> None:
        self._child = child
        self._place = place
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._flood: Flood | None = None
        self._hung_up = False
        self._task = asyncio.create_task(self._hold())

    async def instructions(self) -> str:
        return storable((await self._connected()).instructions or "")

    async def tools(self) -> tuple[Tool, ...]:
        client, cursor = await self._connected(), None
        tools: list[Tool] = []
        for _ in range(_MOST_PAGES):
            try:
                page = await self._answer(client.list_tools(cursor=cursor))
            except MCPError as error:
                raise ServerBroke(f"The server does not list its tools: {error}") from None
            tools += (Tool(each.name, each.description or "", each.input_schema) for each in page.tools)
            if not (cursor := page.next_cursor):
                return tuple(tools)
        raise ServerBroke(f"The server's list of tools has over {_MOST_PAGES} pages.")

    async def call(self, call: ToolCall) -> ToolResult:
        if not isinstance(call.input, dict):
            return ToolResult(call.name, "The arguments are not a JSON object.", True, call.id)
        try:
            result = await self._answer((await self._connected()).call_tool(call.name, call.input))
        except MCPError as error:
            return ToolResult(call.name, str(error), True, call.id)
        parts = [
            each.text if isinstance(each, types.TextContent) else f"[{each.type}]" for each in result.content
        ]
        if not parts and result.structured_content is not None:
            parts = [as_text(result.structured_content)]
        return ToolResult(call.name, "\n".join(parts), result.is_error, call.id)

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _connected(self) -> Client:
        either: list[asyncio.Future[Any]] = [self._client, self._task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self._client.done():
            raise await self._broken(self._task.exception())
        return self._client.result()

    async def _answer(self, request: Awaitable[T]) -> T:
        """An `MCPError` passes only if it is the server's own answer."""
        try:
            return await request
        except Exception as error:
            if isinstance(error, MCPError) and not self._hung_up:
                raise
            raise await self._broken(error) from None

    async def _broken(self, error: BaseException | None) -> Exception:
        if self._flood:
            return self._flood
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        what = f"exited with {await self._child.wait()}" if self._hung_up else f"broke the protocol: {error}"
        return ServerBroke(self._place.shown(f"The server {what}. {self._child.log[-1000:]}"))

    async def _hold(self) -> None:
        async with Client(self._transport(), cache=None) as client:
            self._client.set_result(client)
            await asyncio.Event().wait()

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        to_client, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](0)
        outgoing, from_client = anyio.create_memory_object_stream[SessionMessage](0)

        async def read() -> None:
            with to_client, suppress(anyio.BrokenResourceError):
                try:
                    async for line in self._child.lines():
                        if message := self._message(line):
                            await to_client.send(message)
                except Flood as flood:
                    self._flood = flood
                self._hung_up = True

        async def write() -> None:
            with from_client:
                async for sent in from_client:
                    text = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
                    self._child.write(f"{text}\n".encode())

        with incoming, outgoing:
            async with anyio.create_task_group() as pumps:
                pumps.start_soon(read)
                pumps.start_soon(write)
                yield incoming, outgoing
                pumps.cancel_scope.cancel()

    def _message(self, line: str) -> SessionMessage | None:
        try:
            return SessionMessage(types.jsonrpc_message_adapter.validate_json(line, by_name=False))
        except ValueError:
            self._place.log(line)
            return None
