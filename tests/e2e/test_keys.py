"""API keys reach no file or output, and content keys do not change by accident."""

import pytest

import lux
from lux.engine.running.observer import Notices, Observer
from lux.engine.setup.loading import load
from tests.support.grading import Bench, case_of
from tests.support.server import BillingServer, Response
from tests.support.tampering import contents, sql
from tests.support.warm import WarmProject, warm_project

KEY = "sk-test-7Qm2xV9pL4rT8wZ1nB6cY3dF"


def echo(request):
    sent = request.headers.get("Authorization") or request.headers["x-api-key"]
    assert KEY in sent
    return {
        "0": Response(f"Your key is {sent}"),
        "1": Response("1", model=sent),
        "2": Response(f"Bad request from {sent}", status=400),
        "3": Response(f"Overloaded for {sent}", status=500),
        "4": Response(body=f"<html>{sent}</html>"),
        "5": Response(f"prompt is too long: maximum context length exceeded by {sent}", status=400),
        "6": Response(f"Incorrect API key provided: {sent}", status=401),
    }[request.user[0]]


def everything_shown(project):
    commands = [("eval", "--json"), ("run",), ("audit", "--by", "model"), ("doctor",), ("status",)]
    shown = "".join(ran.stdout + ran.stderr for ran in (project.lux(*each, code=None) for each in commands))
    files = contents(project.folder)
    assert ".lux/store.sqlite" in files
    assert [name for name, data in files.items() if KEY[8:].encode() in data] == []
    return shown


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_key_that_a_provider_echoes_is_written_nowhere(tmp_path, provider):
    with BillingServer(echo) as server:
        model = server.model(provider=provider, api_key_env="PLAIN_NAME", max_retries=0)
        project = warm_project(tmp_path, server, cases=7, concurrency=1, profiles={"main": {"model": model}})
        project.env["PLAIN_NAME"] = KEY
        shown = everything_shown(project)
    assert len({request.user for request in server.requests}) == 7
    assert "[redacted]" in shown
    assert KEY[8:] not in shown


def test_a_key_in_the_error_of_a_hook_is_written_nowhere(tmp_path):
    project = WarmProject(tmp_path)
    project.write("prompt.md", "Answer.")
    project.write(
        "app.py",
        "import os\n"
        "def fail(_):\n    raise RuntimeError('bad key ' + os.environ['APP_API_KEY'])\n"
        "def f(task):\n    return fail(task) if task.prompt == 'a' else 'fine'\n",
    )
    project.campaign(
        cases=[{"text": "a"}, {"text": "b"}],
        defaults={"prompt": "{{ text }}", "assertions": [{"type": "python", "function": "app:fail"}]},
        profiles={"app": {"driver": "python", "function": "app:f"}},
    )
    project.env["APP_API_KEY"] = KEY
    shown = everything_shown(project)
    assert "bad key [redacted]" in shown
    assert KEY[8:] not in shown


def pinned_project(folder, **keys):
    project = WarmProject(folder)
    project.write("prompt.md", "Add them.\n")
    project.write("app.py", "def f(task):\n    return '4'\n")
    profiles = {"app": {"driver": "python", "function": "app:f"}}
    project.campaign(**{"cases": [{"text": "2+2", "expected": "4"}], "profiles": profiles} | keys)
    return project


def test_the_key_schemes_are_pinned(tmp_path, monkeypatch):
    """A change here makes every user pay again. If it is meant, give the scheme a new version."""
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    project = pinned_project(tmp_path / "python")
    result = project.finish()
    chat = pinned_project(tmp_path / "chat", profiles={"mini": {"model": "openai/gpt-5-mini"}})
    rig = load(chat.folder, Notices(Observer()), None)
    keys = {
        "candidate": result["candidates"][0]["hash"],
        "python unit": sql(project, "SELECT key FROM results")[0][0],
        "chat unit": rig.drivers["mini"].key(rig.inputs.baseline, rig.inputs.cases[0], 1),
        "grade": Bench().grade(case_of("{type: contains, value: Oslo}"), "Oslo").keys[0],
        "python run": result["run"],
        "chat run": lux.plan(chat.folder).run,
    }
    assert keys == {
        "candidate": "a1bd91466dc3cb7c09ba5e90072967fa",
        "python unit": "5187237746e1deb7d926a644fa9170f3",
        "chat unit": "2b785b21c721fd257cc4d5d763c3aa7d",
        "grade": "0f22ec7647bc8e7fd7c776e480fa3479",
        "python run": "demo-71843ae5",
        "chat run": "demo-927ece2e",
    }


@pytest.mark.parametrize(
    ("change", "same_run"),
    [
        ({"budget": {"max_calls": 9}, "concurrency": 3}, True),
        ({"profiles": {"app": {"driver": "python", "function": "app:f", "timeout": 9}}}, True),
        ({"profiles": {"renamed": {"driver": "python", "function": "app:f"}}}, False),
        ({"cases": [{"id": "named", "text": "2+2", "expected": "5"}]}, False),
    ],
)
def test_a_unit_is_named_by_its_content_alone(tmp_path, change, same_run):
    project = pinned_project(tmp_path)
    first = project.finish()
    project.campaign(**change)
    second = project.finish()
    assert (second["run"] == first["run"], second["units"]["run"]) == (same_run, 0)
    assert second["candidates"][0]["scores"]["all"]["mean"] == ("cases" not in change)
