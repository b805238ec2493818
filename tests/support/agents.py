"""Campaigns whose agent is a shell script."""

import json
import os
import shlex
import time
from pathlib import Path

import lux
from tests.support.project import Project

SUCCEEDS = {"type": "run-succeeded"}
SKILL = "---\nname: pdf\ndescription: Reads PDFs.\n---\nUse {{ style }}, keep {{ braces }}.\n"


class AgentProject(Project):
    def __init__(self, folder, script, cases=({},), *, keys=None, **profile):
        """Each case defaults to one prompt and `run-succeeded`."""
        super().__init__(folder)
        self.write("skill/SKILL.md", SKILL)
        self.write("agent.sh", script)
        self._profile = {"driver": "subprocess", "command": ["sh", "agent.sh"], "timeout": 60}
        self.campaign(subject="skill", cases="cases.json", defaults=None, **(keys or {}))
        self.profile(**profile)
        self.set_cases(*cases)

    def profile(self, **keys):
        self._profile |= keys
        self.campaign(profiles={"agent": self._profile})

    def set_cases(self, *cases):
        rows = [
            {"id": f"c{n}", **({} if "turns" in case else {"prompt": f"task {n}"}), "assertions": [SUCCEEDS]}
            | case
            for n, case in enumerate(cases, 1)
        ]
        self.write("cases.json", json.dumps(rows, indent=1))

    @property
    def file(self):
        return self.folder / "campaign.yaml"

    def evaluate(self, **options):
        return lux.evaluate(self.file, **options)

    def unit(self):
        (only,) = self.evaluate().results
        return only

    def verdicts(self, *assertions, **case):
        self.set_cases({"assertions": list(assertions), **case})
        unit = self.unit()
        assert unit.status != "errored", unit.reason
        return [each.passed for each in unit.assertions]


def emit(type, **fields):
    return f"printf '%s\\n' {shlex.quote(json.dumps({'type': type, **fields}))}\n"


def say(text):
    return emit("progress", id="m", kind="agent-message", payload={"text": text})


def call(name, input=None, result="", error=False, id="t"):
    return emit(
        "progress", id=id, kind="tool-call", payload={"name": name, "input": input, "toolUseId": id}
    ) + emit(
        "progress", id=id, kind="tool-result", payload={"toolUseId": id, "text": result, "isError": error}
    )


def ask(kind="ask", **fields):
    """The response is appended to the file `heard`."""
    return (
        emit("interrupt", id="i", kind=kind, **fields) + "read -r line; printf '%s\\n' \"$line\" >> heard\n"
    )


def done(**summary):
    return emit("done", summary=summary)


def is_alive(pid):
    try:
        os.kill(int(pid), 0)
        # A container's first process may never collect the dead.
        return not Path("/proc").exists() or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (ProcessLookupError, FileNotFoundError):
        return False


def eventually(condition):
    for _ in range(3000):
        if condition():
            return True
        time.sleep(0.01)
    return False
