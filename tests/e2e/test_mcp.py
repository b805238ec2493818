"""Real MCP servers, with and without a model that uses their tools."""

import json
import sys

import pytest

import lux
from tests.support.project import Project, money
from tests.support.server import BillingServer, Response

SDK_SERVER = """
from mcp.server import MCPServer

server = MCPServer("shop")

@server.tool(description="Add two numbers.")
def add(a: int, b: int) -> int:
    return a + b

server.run()
"""

# Starts in a hundredth of the time, for the tests that need many units.
BARE_SERVER = """
import json, os, pathlib, sys, time

description = pathlib.Path(__file__).with_name("description.txt").read_text()
print("starting up", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params", {})
    if method == "initialize":
        about = {"serverInfo": {"name": "bare", "version": "1"}, "instructions": "Be brief."}
        result = {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, **about}
    elif method == "tools/list":
        name = "double" if params.get("cursor") else "other"
        tool = {"name": name, "description": description, "inputSchema": {"type": "object"}}
        result = {"tools": [tool], **({} if params.get("cursor") else {"nextCursor": "2"})}
    elif method == "tools/call":
        if params["name"] == "crash":
            sys.exit("out of cheese")
        if params["name"] == "hang":
            time.sleep(600)
        result = {"content": [{"type": "text", "text": str(2 * params["arguments"]["n"])}]}
    elif "id" in request:
        error = {"code": -32601, "message": "Method not found"}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}), flush=True)
        continue
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def project_with(folder, source, cases, profile=(), **keys):
    project = Project(folder)
    project.write("server/server.py", source)
    project.write("server/description.txt", "Does things.")
    profiles = {"main": {"driver": "mcp", "command": [sys.executable, "server.py"], **dict(profile)}}
    subject = {"root": "server", "mutable": ["description.txt"]}
    project.campaign(**{"subject": subject, "cases": cases, "defaults": None, "profiles": profiles} | keys)
    return project


def tool_user(request):
    """Calls `double` only if its description says what it does, and then repeats the result."""
    last, number = request.body["messages"][-1], {"n": int(_question(request))}
    if last["role"] == "tool":
        return last["content"]
    if isinstance(last["content"], list):
        return last["content"][0]["content"]
    if "Doubles" not in json.dumps(request.body["tools"]):
        return "I cannot tell."
    counts = {"input": 10, "output": 5}
    if request.dialect == "anthropic":
        block = {"type": "tool_use", "id": "c1", "name": "double", "input": number}
        body = {
            "content": [block],
            "stop_reason": "tool_use",
            "usage": {"input_tokens": 10, "output_tokens": 5},
        }
    elif request.dialect == "ollama":
        message = {"content": "", "tool_calls": [{"function": {"name": "double", "arguments": number}}]}
        body = {"message": message, "done": True, "prompt_eval_count": 10, "eval_count": 5}
    else:
        call = {"id": "c1", "function": {"name": "double", "arguments": json.dumps(number)}}
        choice = {"message": {"content": None, "tool_calls": [call]}, "finish_reason": "tool_calls"}
        body = {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}
    return Response(body=body, usage=counts)


def _question(request):
    return next(m["content"] for m in request.body["messages"] if m["role"] == "user")


def doublings(count):
    checks = [{"type": "equals", "value": "{{ expected }}"}, {"type": "tool-called", "tool": "double"}]
    return [{"prompt": str(n), "expected": str(2 * n), "assertions": checks} for n in range(count)]


def billed(request):
    answer = tool_user(request)
    return answer if isinstance(answer, Response) else Response(answer, usage={"input": 7, "output": 3})


def test_the_tools_schemas_and_results_of_an_sdk_server_can_be_asserted_on(tmp_path):
    schema = {"required": ["a", "b"], "properties": {"a": {"type": "integer"}}}
    checks = [
        {"type": "tool-listed", "tool": "add", "description_contains": "two", "input_schema": schema},
        {"type": "not-tool-listed", "tool": "delete"},
        {"type": "equals", "value": "5"},
        {"type": "tool-listed", "tool": "add", "input_schema": {"required": ["c"]}},
    ]
    cases = [
        {"id": "sum", "tool": "add", "arguments": '{"a": 2, "b": 3}', "assertions": checks},
        {"id": "bad", "tool": "add", "arguments": {"a": "x"}, "assertions": [{"type": "no-error-results"}]},
    ]

    result = project_with(tmp_path, SDK_SERVER, cases).lux("eval", "--json", code=1).json

    passed = {unit["case"]: [each["passed"] for each in unit["assertions"]] for unit in result["results"]}
    assert passed == {"sum": [True, True, True, False], "bad": [False]}
    assert lux.audit(tmp_path).ok


def test_a_better_tool_description_is_promoted_and_every_model_call_is_on_the_bill(tmp_path):
    with BillingServer(billed) as server:
        keys = {"variants": {"clear": "clear"}, "budget": {"max_cost_usd": 1}}
        project = project_with(tmp_path, BARE_SERVER, doublings(20), {"model": server.model()}, **keys)
        project.write("clear/description.txt", "Doubles a number.")
        most = lux.plan(tmp_path).calls.max
        result = lux.run(tmp_path)

    assert result.decision.winner == "clear"
    assert money(result.spend.cost_usd) == server.bill
    assert len(server.requests) < result.spend.calls <= most
    assert next(c for c in result.candidates if c.id == "clear").metrics["tokens"] == 25
    assert {request.body["messages"][0]["content"] for request in server.requests} == {"Be brief."}
    assert lux.audit(tmp_path).ok


@pytest.mark.parametrize("provider", ["anthropic", "ollama"])
def test_other_dialects_use_tools_and_a_paused_unit_pays_for_no_reply_twice(tmp_path, provider):
    with BillingServer(billed) as server:
        profile = {"model": server.model(provider=provider)}
        project = project_with(tmp_path, BARE_SERVER, doublings(1), profile, budget={"max_calls": 2})
        project.write("server/description.txt", "Doubles a number.")
        assert lux.evaluate(tmp_path).status == "paused"
        project.campaign(budget=None)
        result = lux.evaluate(tmp_path)

    assert (result.summary.passed, len(server.requests)) == (1, 2)


@pytest.mark.parametrize(
    ("tool", "profile", "status", "reason"),
    [
        ("crash", {}, "errored", "exited with 1. out of cheese"),
        ("crash", {"on_error": "fail"}, "failed", "out of cheese"),
        ("hang", {"timeout": 1}, "failed", "ran out of time"),
        ("any", {"command": [sys.executable, "-c", "1/0"]}, "errored", "ZeroDivisionError"),
        ("any", {"command": ["no-such-server"]}, "errored", "Cannot run `no-such-server`"),
    ],
)
def test_a_broken_server_is_an_error_or_a_failure_with_its_reason(tmp_path, tool, profile, status, reason):
    project_with(tmp_path, BARE_SERVER, [{"tool": tool, "expected": "x"}], profile)

    (unit,) = lux.evaluate(tmp_path).results

    assert unit.status == status
    assert reason in unit.reason


def test_arguments_that_are_not_json_are_refused_before_any_server_starts(tmp_path):
    project_with(tmp_path, BARE_SERVER, [{"id": "c1", "tool": "double", "arguments": "n=1", "expected": "2"}])
    with pytest.raises(lux.InputError, match="Case `c1`: write `arguments` as a JSON object"):
        lux.evaluate(tmp_path)
