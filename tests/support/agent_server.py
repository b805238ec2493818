"""A loopback model server that streams to Claude Code and Codex, and keeps its own bill."""

import json
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

READ, WRITTEN, OUTPUT = 64, 16, 25


@dataclass(frozen=True)
class Use:
    """A tool call."""

    name: str
    input: dict


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str
    type: str = "invalid_request_error"


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: dict
    text: str = field(repr=False)
    """Every string in the body."""

    @property
    def is_claude(self):
        return "/messages" in self.path

    @property
    def tools(self):
        return [tool.get("name", tool.get("type")) for tool in self.body.get("tools") or ()]

    @property
    def steps(self):
        """How many tools have answered so far."""
        if not self.is_claude:
            return sum(item.get("type", "").endswith("call_output") for item in self.body["input"])
        parts = (
            part for m in self.body["messages"] if isinstance(m["content"], list) for part in m["content"]
        )
        return sum(part["type"] == "tool_result" for part in parts)

    def shell(self, command):
        if self.is_claude:
            return Use("Bash", {"command": command})
        return Use("exec_command", {"cmd": command, "login": False})

    def load_skill(self, name):
        if self.is_claude:
            return Use("Skill", {"skill": name})
        return self.shell(f"cat .agents/skills/{name}/SKILL.md")


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


class AgentServer(ThreadingHTTPServer):
    """`answer(request)` gives text, a `Use`, a list of those, or a `Refusal`."""

    daemon_threads = True

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.requests = []
        self.tokens = Counter(input=0, cache_read=0, cache_write=0, output=0)
        self.lock = threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        if not self.path.partition("?")[0].endswith(("/messages", "/responses")):
            self.send_error(404)
            return
        body = json.loads(raw)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, body, "\n".join(_strings(body)))
        with self.server.lock:
            self.server.requests.append(request)
            number = len(self.server.requests)
        answer = self.server.answer(request)
        if isinstance(answer, Refusal):
            error = {"type": "error", "error": {"type": answer.type, "message": answer.message}}
            self._send(answer.status, "application/json", json.dumps(error))
            return
        sent, written = len(raw) // 40, WRITTEN * request.is_claude
        with self.server.lock:
            self.server.tokens.update(input=sent, cache_read=READ, cache_write=written, output=OUTPUT)
        parts = answer if isinstance(answer, list) else [answer]
        events = (_messages if request.is_claude else _responses)(parts, number, sent, body["model"])
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        self._send(200, "text/event-stream", stream)

    def _send(self, status, kind, text):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(text.encode())))
            self.send_header("x-should-retry", "false")
            self.end_headers()
            self.wfile.write(text.encode())


def _messages(parts, number, sent, model):
    usage = {"input_tokens": sent, "cache_read_input_tokens": READ, "cache_creation_input_tokens": WRITTEN}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage | {"output_tokens": 1}}}
    for index, part in enumerate(parts):
        if isinstance(part, Use):
            block = {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": part.name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(part.input)}
        else:
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": part}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = "tool_use" if isinstance(parts[-1], Use) else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}}
    yield {"type": "message_stop"}


def _responses(parts, number, sent, model):
    response = {"id": f"resp_{number}", "model": model}
    yield {"type": "response.created", "response": response}
    for index, part in enumerate(parts):
        id = f"{number}_{index}"
        if isinstance(part, Use):
            arguments = json.dumps(part.input)
            item = {
                "type": "function_call",
                "call_id": f"call_{id}",
                "name": part.name,
                "arguments": arguments,
            }
        else:
            content = [{"type": "output_text", "text": part}]
            item = {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": content}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    usage = {
        "input_tokens": sent + READ,
        "input_tokens_details": {"cached_tokens": READ},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": 5},
        "total_tokens": sent + READ + OUTPUT,
    }
    yield {"type": "response.completed", "response": response | {"usage": usage}}
