"""A user's folder, and the installed `lux` command run in it."""

import csv
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

LUX = str(Path(sys.executable).with_name("lux"))
_LEFT_OUT = ("LUX_", "OPENAI_", "ANTHROPIC_", "OPENROUTER_", "OLLAMA_")


@dataclass(frozen=True)
class Ran:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_LEFT_OUT) and not name.lower().endswith("_proxy")
        }
        self.settings = {}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def cases(self, rows, name="cases.csv"):
        with (self.folder / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)

    def campaign(self, **keys):
        """Write campaign.yaml, changing these keys of the last one written. None removes a key."""
        defaults = {"id": "demo", "subject": "prompt.md", "cases": "cases.csv"}
        merged = defaults | {"defaults": {"prompt": "{{ text }}"}} | self.settings | keys
        self.settings = merged
        return self.write(
            "campaign.yaml", json.dumps({k: v for k, v in merged.items() if v is not None}, indent=1)
        )

    def start(self, *args, **popen):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        return subprocess.Popen(
            [LUX, *map(str, args)], cwd=self.folder, env=self.env, text=True, **pipes | popen
        )

    def lux(self, *args, code=0):
        """Run to the end, and check the exit code unless `code` is None."""
        return finished(self.start(*args), code)

    def run(self, *args, code=0):
        return self.lux("run", "campaign.yaml", "--json", *args, code=code).json

    def audit(self, *args, code=0):
        return self.lux("audit", "campaign.yaml", "--json", *args, code=code).json

    def kill_at(self, server, requests, *args):
        """Start a run, and `kill -9` it once the server has had that many requests."""
        process = self.start("run", "campaign.yaml", *args)
        try:
            server.wait_for(requests)
        finally:
            process.kill()
        return finished(process, -signal.SIGKILL)

    @property
    def journal(self):
        (path,) = self.folder.glob(".lux/runs/*/journal.jsonl")
        return path

    def records(self):
        return [json.loads(line) for line in self.journal.read_text().splitlines()]


def finished(process, code=0):
    stdout, stderr = process.communicate()
    assert "Traceback" not in stderr, stderr
    assert code is None or process.returncode == code, f"exit {process.returncode}\n{stdout}\n{stderr}"
    return Ran(process.returncode, stdout, stderr)


def money(amount):
    return Decimal(str(amount))


def sums(count, **columns):
    """Cases of the form `7 + 1`."""
    return [{"text": f"{n} + 1", "expected": str(n + 1), **columns} for n in range(count)]


def adder(request):
    """Adds rightly on the share of cases that the system message names, as in `skill 40`."""
    number = int(request.user.split()[0])
    skill = int(request.system.split()[1])
    return str(number + 1) if number * 37 % 100 < skill else "no idea"


def adding_project(folder, server, cases=120, baseline=30, **keys):
    """A campaign for a server that answers with `adder`. `variants` maps names to skills."""
    project = Project(folder)
    project.write("prompt.md", f"skill {baseline}\n")
    project.cases(sums(cases))
    if "variants" in keys:
        for name, skill in keys["variants"].items():
            project.write(f"{name}.md", f"skill {skill} {name}\n")
        keys["variants"] = {name: f"{name}.md" for name in keys["variants"]}
    project.campaign(**{"profiles": {"main": {"model": server.model(max_output_tokens=16)}}} | keys)
    return project
