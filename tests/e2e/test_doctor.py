"""`lux doctor` finds what would stop a run, and spends nothing."""

import pytest

from tests.support.project import adder
from tests.support.server import BillingServer
from tests.support.warm import WarmProject, warm_project


@pytest.fixture
def server():
    with BillingServer(adder) as server:
        yield server


def found(project, status, *args, code=0):
    checks = project.lux("doctor", "--json", *args, code=code).json["checks"]
    return [(check["topic"], check["message"]) for check in checks if check["status"] == status]


def test_a_sound_campaign_passes_with_no_call_and_no_file(tmp_path, server):
    project = warm_project(tmp_path, server, subject={"root": "prompt.md", "validate": [["sh", "-c", ":"]]})
    passed = dict(found(project, "ok"))
    assert list(passed) == ["campaign", "keys", "prices", "programs", "state"]
    assert "$2 in and $10 out" in passed["prices"]
    assert project.lux("doctor", "campaign.yaml").stdout.startswith("No check failed.")
    assert (server.requests, (tmp_path / ".lux").exists()) == ([], False)


def test_every_fault_is_reported_at_once(tmp_path, server):
    project = warm_project(
        tmp_path,
        server,
        subject={"root": "prompt.md", "validate": [["no-such-linter"]]},
        profiles={"main": {"model": server.model(price=None, api_key_env="UNSET_KEY")}},
        budget={"max_cost_usd": 1},
    )
    failed = found(project, "failed", "--state-dir", "prompt.md/state", code=1)
    assert [topic for topic, _ in failed] == ["keys", "prices", "programs", "state"]
    words = ("UNSET_KEY", "no known price", "no-such-linter", "Cannot write")
    assert all(word in message for word, (_, message) in zip(words, failed, strict=True))


def test_with_no_campaign_it_says_what_the_machine_has(tmp_path):
    project = WarmProject(tmp_path)
    project.env["OPENAI_API_KEY"] = "sk-test-0123456789abcdef"
    shown = project.lux("doctor").stdout
    assert "$OPENAI_API_KEY is set" in shown
    assert "$ANTHROPIC_API_KEY is not set" in shown
    assert "0123456789" not in shown
    project.lux("doctor", "missing.yaml", code=2)


def test_it_reports_unfinished_and_damaged_runs(tmp_path, server):
    project = warm_project(tmp_path, server, cases=3, budget={"max_calls": 1})
    run = project.run(code=3)["run"]
    assert f"lux resume {run}" in dict(found(project, "note"))["state"]
    project.journal.write_bytes(project.journal.read_bytes().replace(b"attempt", b"attempd", 1))
    assert f"lux audit {run}" in dict(found(project, "damaged", code=4))["state"]
    project.write(".lux/store.sqlite", "not a database" * 99)
    assert "store.sqlite is damaged" in dict(found(project, "damaged", code=4))["state"]


def test_an_agents_program_is_looked_for(tmp_path, server):
    profiles = {name: {"driver": "subprocess", "command": [name]} for name in ("sh", "no-such-agent")}
    project = warm_project(tmp_path, server, profiles=profiles)
    assert "no-such-agent" in dict(found(project, "failed", code=1))["programs"]
    assert "`sh` is /" in dict(found(project, "ok", code=1))["programs"]
