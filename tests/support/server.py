"""A stand-in for a provider, on loopback, that keeps its own bill.

    with BillingServer(lambda request: request.user.upper()) as server:
        run_a_campaign(model=server.model())
        assert server.bill == ...

The path decides the dialect: OpenAI, OpenRouter (OpenAI's, with a cost), Anthropic or Ollama.
"""

from __future__ import annotations

import asyncio
import json
import ssl
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from aiohttp import web

from lux.core.money import Usage

PRICE = {"input": 2, "cache_read": 0.2, "cache_write": 2.5, "output": 10}
_RATES = {kind: Decimal(str(rate)) / 1_000_000 for kind, rate in PRICE.items()}
_ANTHROPIC_FINISH = {"stop": "end_turn", "length": "max_tokens"}


@dataclass(frozen=True)
class Request:
    number: int
    """From 1, in order of arrival."""
    path: str
    headers: Mapping[str, str]
    body: dict

    @property
    def dialect(self) -> str:
        path = self.path.partition("?")[0]
        if path.endswith("/messages"):
            return "anthropic"
        if path.endswith("/api/chat"):
            return "ollama"
        return "openrouter" if path.startswith("/api/v1/") or "X-Title" in self.headers else "openai"

    @property
    def messages(self) -> list[dict]:
        system = [{"role": "system", "content": self.body["system"]}] if "system" in self.body else []
        return system + self.body["messages"]

    @property
    def system(self) -> str:
        return "\n\n".join(message["content"] for message in self.messages if message["role"] == "system")

    @property
    def user(self) -> str:
        return next((m["content"] for m in reversed(self.messages) if m["role"] == "user"), "")

    @property
    def model(self) -> str:
        return self.body["model"]

    @property
    def output_cap(self) -> int | None:
        cap = self.body.get("max_completion_tokens") or self.body.get("max_tokens")
        return cap or self.body.get("options", {}).get("num_predict")


@dataclass(frozen=True)
class Response:
    text: str | None = ""
    usage: Usage | Mapping[str, int] | None = None
    """Default: a token for four bytes, and no more output than the request allows."""
    finish: str = "stop"
    """`stop`, `length`, `refusal`, or a word of the dialect's own."""
    status: int = 200
    """Any but 200 sends `text` as an error's message, and is billed only if `usage` is given."""
    headers: Mapping[str, str] = field(default_factory=dict)
    body: object = None
    """Sent in place of the usual reply: bytes or text as they are, anything else as JSON."""
    delay: float | None = None
    """Seconds before the reply. Default: the server's for a 200, and none for an error."""
    drop: bool = False
    """Bill the call, then close the connection."""
    model: str | None = None


@dataclass(frozen=True)
class Billed:
    request: Request
    usage: Usage
    cost: Decimal


class BillingServer:
    """`answer` runs on the server's one thread, so it needs no lock and should not sleep."""

    def __init__(
        self,
        answer: Callable[[Request], str | Response] = lambda request: "ok",
        delay: float = 0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self.answer = answer
        self.delay = delay
        self.requests: list[Request] = []
        self.billed: list[Billed] = []
        self.in_flight = 0
        self.most_in_flight = 0
        self._tls = tls
        self._arrived = threading.Condition()
        self._faults: list[Exception] = []

    def __enter__(self) -> BillingServer:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._faults:
            raise AssertionError("The server's `answer` raised.") from self._faults[0]

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}/v1"

    @property
    def bill(self) -> Decimal:
        return sum((call.cost for call in self.billed), Decimal(0))

    def model(self, **overrides: object) -> dict:
        """A campaign's `model` for this server. An override of None leaves the key out."""
        model = {"provider": "openai", "name": "stand-in", "base_url": self.url, "price": dict(PRICE)}
        return {key: value for key, value in (model | overrides).items() if value is not None}

    def wait_for(self, n_requests: int, timeout: float = 60) -> None:
        """Block until that many requests have arrived and been billed."""
        with self._arrived:
            if not self._arrived.wait_for(lambda: len(self.requests) >= n_requests, timeout):
                raise TimeoutError(f"{len(self.requests)} of {n_requests} requests arrived.")

    async def _start(self) -> None:
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls, backlog=4096).start()
        self.port = self._runner.addresses[0][1]

    async def _stop(self) -> None:
        await self._runner.cleanup()
        sleepers = asyncio.all_tasks() - {asyncio.current_task()}
        for task in sleepers:
            task.cancel()
        await asyncio.gather(*sleepers, return_exceptions=True)

    async def _handle(self, incoming: web.BaseRequest) -> web.Response:
        try:
            body = json.loads(await incoming.content.read())
        except (ValueError, ConnectionError):
            return web.Response(status=400)  # The client died in mid-request.
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            request = Request(len(self.requests) + 1, incoming.path_qs, incoming.headers, body)
            response, payload = self._take(request)
            usual_delay = self.delay if response.status == 200 else 0
            if delay := usual_delay if response.delay is None else response.delay:
                await asyncio.sleep(delay)
        finally:
            self.in_flight -= 1
        if response.drop and incoming.transport:
            incoming.transport.abort()
        headers = {"Content-Type": "application/json", **response.headers}
        return web.Response(status=response.status, headers=headers, body=payload)

    def _take(self, request: Request) -> tuple[Response, bytes]:
        with self._arrived:
            self.requests.append(request)
            response = self._answer(request)
            usage = _usage(request, response)
            cost = sum(rate * getattr(usage, kind) for kind, rate in _RATES.items())
            if response.status == 200 or response.usage is not None:
                self.billed.append(Billed(request, usage, cost))
            self._arrived.notify_all()
        body = _body(request, response, usage, cost) if response.body is None else response.body
        if not isinstance(body, str | bytes):
            body = json.dumps(body)
        return response, body.encode() if isinstance(body, str) else body

    def _answer(self, request: Request) -> Response:
        try:
            answer = self.answer(request)
        except Exception as fault:
            self._faults.append(fault)
            return Response(repr(fault), status=400)
        return answer if isinstance(answer, Response) else Response(answer)


def _tokens(text: str | None) -> int:
    return -(-len((text or "").encode(errors="replace")) // 4)


def _usage(request: Request, response: Response) -> Usage:
    if response.usage is not None:
        return response.usage if isinstance(response.usage, Usage) else Usage(**response.usage)
    sent = sum(_tokens(message["content"]) for message in request.messages)
    return Usage(input=max(sent, 1), output=min(_tokens(response.text), request.output_cap or 2**40))


def _body(request: Request, response: Response, usage: Usage, cost: Decimal) -> dict:
    if response.status != 200:
        message = response.text or f"Status {response.status}"
        return {"error": message if request.dialect == "ollama" else {"message": message}}
    model = response.model or request.model
    if request.dialect == "anthropic":
        return {"model": model, **_anthropic(response, usage)}
    if request.dialect == "ollama":
        return {"model": model, **_ollama(response, usage)}
    body = {"model": model, **_openai(response, usage)}
    if request.dialect == "openrouter":
        body["usage"]["cost"] = float(cost)
    return body


def _openai(response: Response, usage: Usage) -> dict:
    refused = response.finish == "refusal"
    message = {"role": "assistant", "content": response.text}
    if refused:
        message |= {"content": None, "refusal": response.text or "No."}
    return {
        "object": "chat.completion",
        "choices": [
            {"index": 0, "message": message, "finish_reason": "stop" if refused else response.finish}
        ],
        "usage": {
            "prompt_tokens": usage.total - usage.output,
            "prompt_tokens_details": {
                "cached_tokens": usage.cache_read,
                "cache_write_tokens": usage.cache_write,
            },
            "completion_tokens": usage.output,
            "total_tokens": usage.total,
        },
    }


def _anthropic(response: Response, usage: Usage) -> dict:
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": response.text}] if response.text else [],
        "stop_reason": _ANTHROPIC_FINISH.get(response.finish, response.finish),
        "usage": {
            "input_tokens": usage.input,
            "cache_read_input_tokens": usage.cache_read,
            "cache_creation_input_tokens": usage.cache_write,
            "output_tokens": usage.output,
        },
    }


def _ollama(response: Response, usage: Usage) -> dict:
    return {
        "message": {"role": "assistant", "content": response.text or ""},
        "done": True,
        "done_reason": response.finish,
        "prompt_eval_count": usage.total - usage.output,
        "eval_count": usage.output,
    }
