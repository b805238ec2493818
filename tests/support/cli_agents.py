"""The tests' own Claude Code and Codex, run where they can reach nothing but a loopback server."""

import ctypes
import fcntl
import functools
import json
import os
import shutil
import signal
import socket
import struct
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import pytest

from tests.support.project import Project

INSTALLED = Path(__file__).parents[2] / ".venv" / "agents"
PROGRAMS = {
    "claude-code": str(INSTALLED / "node_modules" / ".bin" / "claude"),
    "codex": str(INSTALLED / "node_modules" / ".bin" / "codex"),
}
KEY = "dummy-key-0123456789"
PRICE = {"input": 2, "cache_read": 0.2, "cache_write": 2.5, "output": 10}
_NEW_USER, _NEW_NETWORK = 0x10000000, 0x40000000
_SET_FLAGS, _UP = 0x8914, 0x1
_SKIPPED = 77

both = pytest.mark.parametrize("driver", PROGRAMS)


def real_agents(test):
    """Runs the test in a child with an empty environment and home, a dummy key, and only loopback."""

    @functools.wraps(test)
    def isolated(*args, **kwargs):
        if not shutil.which("node") or not all(map(os.path.exists, PROGRAMS.values())):
            message = "SKIPPED: the real Claude Code and Codex are missing. Get Node, and `make agents`."
            warnings.warn(message, stacklevel=1)
            pytest.skip(message)
        # Codex keeps its helpers out of the temporary folder, so its cache cannot be in `tmp_path`.
        cache = tempfile.TemporaryDirectory(dir=INSTALLED)
        with cache, tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as temporary:
            places = {"HOME": home, "XDG_CACHE_HOME": cache.name, "TMPDIR": temporary}
            _in_child(lambda: test(*args, **kwargs), places)

    return isolated


def _in_child(work, places):
    with tempfile.TemporaryFile("w+") as report, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        if not (child := os.fork()):
            code = 1
            try:
                _isolate(places)
                work()
                code = 0
            except pytest.skip.Exception as skipped:
                code = _SKIPPED
                report.write(str(skipped))
            except BaseException:
                report.write(traceback.format_exc())
            finally:
                report.flush()
                os._exit(code)
        try:
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        report.seek(0)
        if code:
            (pytest.skip if code == _SKIPPED else pytest.fail)(report.read() or f"exit {code}")


def _isolate(places):
    # Only `node` is linked, since its folder may also hold the user's own copies of the programs.
    (programs := Path(places["TMPDIR"], "bin")).mkdir()
    (programs / "node").symlink_to(shutil.which("node"))
    os.environ.clear()
    os.environ.update(places, PATH=f"{programs}:/usr/bin:/bin", ANTHROPIC_API_KEY=KEY, OPENAI_API_KEY=KEY)
    tempfile.tempdir = None
    user, group = os.getuid(), os.getgid()
    if sys.platform != "linux" or ctypes.CDLL(None).unshare(_NEW_USER | _NEW_NETWORK) != 0:
        return
    try:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    except PermissionError as error:
        pytest.skip(f"SKIPPED: this machine makes namespaces that cannot be used: {error}")


def skill_text(description="Writes release notes.", body="Write the notes.", name="notes"):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def _reach(driver, server):
    if driver == "claude-code":
        return {"base_url": server.url}
    return {"base_url": f"{server.url}/v1", "price": PRICE}


def profile(driver, server, **keys):
    model = "claude-sonnet-4-5" if driver == "claude-code" else "gpt-5"
    return {"driver": driver, "command": PROGRAMS[driver], "model": model, **_reach(driver, server), **keys}


def model(driver, server):
    name = "gpt-5" if driver == "codex" else "sonnet"
    return {
        "provider": driver,
        "name": name,
        "params": {"command": PROGRAMS[driver]},
        **_reach(driver, server),
    }


def skill_project(folder, profile, cases, **keys):
    project = Project(folder)
    project.env = dict(os.environ)
    project.write("notes/SKILL.md", skill_text())
    project.write("cases.json", json.dumps(cases))
    project.campaign(
        **{"subject": "notes", "cases": "cases.json", "defaults": None, "profiles": {"agent": profile}} | keys
    )
    return project


def everything_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class FakeClaude:
    """A program named `claude` in a folder of its own, and the only one on the PATH."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        (folder / "home").mkdir(parents=True)
        self.program = folder / "claude"
        source = Path(__file__).with_name("fake_claude.py").read_text()
        self.program.write_text(f"#!{sys.executable} -IS\n{source}")
        self.program.chmod(0o755)
        self.profile = {"driver": "claude-code"}
        for name in [name for name in os.environ if name.startswith(("ANTHROPIC", "CLAUDE", "LUX_HOME"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("PATH", str(folder))
        monkeypatch.setenv("HOME", str(folder / "home"))
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        self.script()

    def script(self, version="2.1.358", **keys):
        (self.folder / "script.json").write_text(json.dumps({"version": version, **keys}))
        self.program.touch()

    @property
    def calls(self):
        path = self.folder / "calls.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
