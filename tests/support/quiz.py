"""A small campaign whose replies a test sets by hand."""

import subprocess

from tests.support.project import Project

HOSTILE = "=SUM(A1) </script><img src=x onerror=f()> [/red] \x1b[2J\x1b]0;owned\x07 \x00 \r\x9b \u202e end"


def quiz(folder, server, count=3, **keys):
    """Cases `q0`, `q1`, … whose prompt is their id, and whose answer is `yes`."""
    project = Project(folder)
    project.write("prompt.md", "Answer.\n")
    project.cases([{"id": f"q{n}", "text": f"q{n}", "expected": "yes"} for n in range(count)])
    project.campaign(**{"profiles": {"main": {"model": server.model(max_output_tokens=64)}}} | keys)
    return project


def is_inert(text):
    return not any(character in text for character in "\x1b\x07\x00\r\x9b\u202e")


def git(folder, *args, input=None):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    done = subprocess.run(["git", *identity, *args], cwd=folder, input=input, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode().strip()
