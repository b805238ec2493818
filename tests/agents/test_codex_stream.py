import os
import time

import pytest

from lux.core.money import Usage
from lux.core.transcript import Said, ToolCall, ToolResult
from lux.drivers.codex_home import CodexHome
from lux.models.codex import Codex
from lux.models.codex_stream import CodexStream
from lux.models.provider import Blocked, InDoubt, Refused, TooLong
from lux.spec.model import ModelSpec


@pytest.fixture
def stream(tmp_path):
    return CodexStream(Codex(ModelSpec(provider="codex", name="m", params={"command": "./none"}), tmp_path))


def item(stage, **fields):
    return {"type": f"item.{stage}", "item": fields}


def test_each_call_is_told_once_and_warnings_end_nothing(stream):
    command = {"id": "1", "type": "command_execution", "command": "ls"}
    usage = {"input_tokens": 1000, "cached_input_tokens": 600, "cache_write_input_tokens": 100}
    lines = [
        {"type": "error", "message": "Reconnecting... 1/5"},
        item("completed", id="0", type="error", message="No metadata"),
        *(item(stage, **command) for stage in ("started", "updated")),
        item("completed", **command, exit_code=2, aggregated_output="no"),
        item("completed", id="2", type="mcp_tool_call", server="s", tool="t", arguments={"a": 1}),
        item("completed", id="3", type="agent_message", text="Done."),
        {"type": "turn.completed", "usage": usage | {"output_tokens": 50, "reasoning_output_tokens": 20}},
    ]
    assert [event for line in lines for event in stream.feed(line)] == [
        ToolCall("command_execution", {"command": "ls"}, "1"),
        ToolResult("command_execution", "no", True, "1"),
        ToolCall("mcp__s__t", {"a": 1}, "2"),
        ToolResult("mcp__s__t", "", False, "2"),
        Said("assistant", "Done."),
    ]
    assert stream.reply(0, "").usage == Usage(300, 600, 100, 50)


@pytest.mark.parametrize(
    ("message", "failure"),
    [
        ("You've hit your usage limit.", Blocked),
        ("exceeded retry limit, last status: 429 Too Many Requests", Refused),
        ("Codex ran out of room in the model's context window.", TooLong),
        ("stream disconnected before completion", InDoubt),
    ],
)
def test_a_failed_turn_says_whether_it_was_billed(stream, message, failure):
    stream.feed({"type": "turn.failed", "error": {"message": message}})
    assert type(stream.failure(1, "")) is failure


def test_only_homes_whose_owners_have_died_are_swept(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (furnished := tmp_path / "furnished").mkdir()
    live = CodexHome(furnished)
    (dead := live.path.with_name("dead")).mkdir()
    for folder in (live.path, dead):
        os.utime(folder, (time.time() - 3600,) * 2)
    CodexHome(furnished).close()
    assert list(live.path.parent.iterdir()) == [live.path]
    live.close()
