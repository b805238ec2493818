import re
from pathlib import Path

import pytest

import lux
from lux.spec.agent import SandboxSpec, SubprocessProfile, WorkspaceSpec
from tests.support.project import Project

PAGE = (Path(__file__).parents[2] / "docs/agents.md").read_text()
AROUND = {
    "cases": "[{prompt: Go, expected: ok, name: a, notes: b}]",
    "profiles": "{mine: {driver: subprocess, command: [cat], protocol: events}}",
}


@pytest.mark.parametrize("example", re.findall(r"```yaml\n(.*?)```", PAGE, re.DOTALL), ids=lambda _: "")
def test_each_example_can_be_planned(tmp_path, example):
    project = Project(tmp_path)
    for name in ("SKILL.md", "agent.py", "repo/app.py", "hidden_tests/test_app.py", "inputs/a.csv"):
        project.write(name, f"# {name}")
    rest = "".join(f"{key}: {value}\n" for key, value in AROUND.items() if f"{key}:\n" not in example)
    file = project.write("campaign.yaml", f"id: page\nsubject: SKILL.md\n{rest}{example}")
    assert lux.plan(file).cases["all"] == 1


@pytest.mark.parametrize("model", [SubprocessProfile, WorkspaceSpec, SandboxSpec])
def test_each_key_is_described(model):
    assert [key for key in model.model_fields if not re.search(rf"`{key}`|\b{key}: ", PAGE)] == []
