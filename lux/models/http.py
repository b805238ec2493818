"""What the HTTP providers share. Each adds only how a request is written and a reply is read."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar
from urllib.parse import urlsplit

import orjson

from lux.core.endpoints import SERVICES, base_url
from lux.core.errors import InputError, Problems
from lux.core.money import Usage
from lux.core.replies import Message, Reply
from lux.core.secrets import redact, remember, without
from lux.core.storable_events import fit_to_store
from lux.core.text import storable
from lux.core.transcript import Transcript
from lux.core.version import __version__
from lux.models import wire
from lux.models.failures import Caller, ServerError, classify, quoted, read_error
from lux.models.network import certificates, proxy_for
from lux.models.provider import Blocked, CallFailed, InDoubt, Setting, token_ceiling
from lux.models.tool_use import DIALECTS, ToolUse
from lux.spec.model import ModelSpec

if TYPE_CHECKING:
    from lux.models.transport import Response, Transport

# Given tools or a schema, a provider adds instructions of its own to the prompt, and bills for them.
_PARAMS_THAT_ADD_A_PROMPT = {"tools", "functions", "response_format", "output_config", "output_format"}
_ADDED_PROMPT_TOKENS = 1000


class HttpProvider(ABC):
    service: ClassVar[str]
    wanted_concurrency = 0

    def __init__(self, spec: ModelSpec, setting: Setting) -> None:
        self._spec = spec
        self._notify = setting.notify
        base = urlsplit(base_url(self.service, spec.base_url))
        self._url = base._replace(path=self._path(base.path.rstrip("/")), fragment="").geturl()
        self._is_own_host = SERVICES[self.service].owns(self._url)
        self._key_variable = spec.api_key_env or SERVICES[self.service].key_variable
        self._key = ""
        self._params_tokens = _params_tokens(spec)
        self._most_output = spec.max_output_tokens
        self._has_worked = False
        self._transport: Transport | None = None

    @property
    def endpoint(self) -> str:
        return self._url.partition("?")[0]

    def identity(self) -> Mapping[str, object]:
        return {
            "provider": self.service,
            "name": self._spec.name,
            "base_url": self._url,
            "max_output_tokens": self._spec.max_output_tokens,
            "params": self._spec.params,
        }

    def check(self) -> None:
        problems = Problems()
        with problems.collect():
            self._read_key()
        with problems.collect():
            proxy_for(self._url)
        if self._url.startswith("https:"):
            with problems.collect():
                certificates()
        problems.raise_any()

    def ceiling(self, messages: Sequence[Message]) -> Usage:
        return token_ceiling(_sendable(messages), self._most_output, self._params_tokens)

    def tools_ceiling(self, use: ToolUse) -> Usage:
        return token_ceiling((), self._most_output, self._params_tokens + use.size + _ADDED_PROMPT_TOKENS)

    async def complete(self, messages: Sequence[Message]) -> Reply:
        return (await self._exchange(self._request(_sendable(messages))))[0]

    async def complete_with_tools(self, use: ToolUse) -> Reply:
        """The calls that the model asks for are the events of the reply's transcript."""
        dialect = DIALECTS[self.service]
        plain = self._request([item for item in use.history if isinstance(item, Message)])
        reply, data = await self._exchange({**plain, **dialect.request(use)})
        return replace(reply, transcript=Transcript(tuple(map(fit_to_store, dialect.calls(data)))))

    async def _exchange(self, request: wire.Fields) -> tuple[Reply, wire.Fields]:
        transport = self._transport or self._open()
        response = await transport.post(orjson.dumps(request))
        data = wire.fields(self._parse(response.body)) if response.status < 300 else {}
        reply = None if data.get("error") else self._reply(data)
        if reply is None:
            raise self._no_reply(response, data, request)
        self._has_worked = True
        if reply.usage and reply.usage.output > self._spec.max_output_tokens:
            self._note_overrun(reply.usage.output, request)
        model = wire.string(data.get("model"))
        return replace(reply, text=self._clean(reply.text), model=self._clean(model)[:200] or None), data

    async def close(self) -> None:
        transport, self._transport = self._transport, None
        if transport:
            await transport.close()

    @abstractmethod
    def _path(self, base: str) -> str:
        """The path to post to, given that of the base URL."""

    @abstractmethod
    def _request(self, messages: Sequence[Message]) -> wire.Fields: ...

    @abstractmethod
    def _reply(self, data: wire.Fields) -> Reply | None:
        """None if `data` holds no finished reply."""

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._key}"} if self._key else {}

    def _parse(self, body: bytes) -> object:
        return wire.parse(body)

    def _overrun_advice(self, request: wire.Fields) -> str:
        return "The server ignores the limit."

    def _failure(self, error: ServerError, request: wire.Fields) -> CallFailed:
        settings = {*request, *self._spec.params} - {"model", "messages", "system"}
        spec = self._spec
        return classify(error, Caller(self._key_variable, spec.max_output_tokens, settings, self._has_worked))

    def _no_reply(self, response: Response, data: wire.Fields, request: wire.Fields) -> CallFailed:
        if response.status >= 300 or data.get("error"):
            return self._failure(read_error(response.status, response.headers, response.body), request)
        body = response.body.decode(errors="replace")
        # A web page is a wrong URL or a sign-in page. Each retry would hold more money in doubt.
        is_page = body.lstrip().startswith("<")
        advice = " Check `base_url`." if is_page else ""
        return InDoubt(f"The server sent no usable reply: {quoted(body)}{advice}", retry=not is_page)

    def _note_overrun(self, output: int, request: wire.Fields) -> None:
        # Later calls reserve what the server has shown that it can bill.
        self._most_output = max(self._most_output, output)
        self._notify(
            f"{self._spec.label} wrote more than `max_output_tokens` ({self._spec.max_output_tokens}), "
            f"so a call can cost more than was reserved for it. {self._overrun_advice(request)}"
        )

    def _open(self) -> Transport:
        from lux.models.transport import Transport

        try:
            self._key = self._read_key()
        except InputError as error:
            raise Blocked("bad_key", str(error)) from None
        headers = {"Content-Type": "application/json", "User-Agent": f"lux/{__version__}", **self._headers()}
        try:
            trusted = certificates() if self._url.startswith("https:") else None
            self._transport = Transport(self._url, headers, self._spec.timeout, proxy_for(self._url), trusted)
        except (InputError, ValueError) as error:
            raise Blocked("bad_request", redact(f"Cannot make the request: {error}")) from None
        return self._transport

    def _read_key(self) -> str:
        variable = self._key_variable
        key = os.environ.get(variable, "").strip()
        remember(key)
        if not key and (self._is_own_host or self._spec.api_key_env):
            raise InputError(
                f"{self._spec.label} needs a key, and ${variable} is not set. Set it to the key."
            )
        if not (key.isascii() and key.isprintable()) or (self._is_own_host and set(key) & set(" \"'")):
            raise InputError(
                f"${variable} holds a space, quote, line break or other character that no key has. "
                "Set it to the key alone."
            )
        return key

    def _clean(self, text: str) -> str:
        return storable(without(self._key, text))


def chat_messages(messages: Sequence[Message]) -> list[dict[str, str]]:
    return [{"role": message.role, "content": message.content} for message in messages]


def _sendable(messages: Sequence[Message]) -> list[Message]:
    return [m if m.content.isascii() else Message(m.role, storable(m.content)) for m in messages]


def _params_tokens(spec: ModelSpec) -> int:
    try:
        size = len(orjson.dumps(spec.params)) if spec.params else 0
    except orjson.JSONEncodeError as error:
        raise InputError(f"The `params` of {spec.label} cannot be sent as JSON: {error}.") from None
    return size + (_ADDED_PROMPT_TOKENS if _PARAMS_THAT_ADD_A_PROMPT & spec.params.keys() else 0)
