"""The `lux` command, forked from a process that has already imported it, and so started in milliseconds.

Each command is still a real process, which real signals kill. `crash_at` makes it kill itself at its
n-th write to the disk, by wrapping the standard library: lux itself has no hooks for tests.
"""

import atexit
import gc
import importlib
import itertools
import json
import os
import pkgutil
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import traceback
from functools import cache
from pathlib import Path

import lux
from lux.core.plain import to_json
from tests.support.project import Project, adding_project, finished, money

_LIBRARIES = ("aiohttp", "numpy", "scipy.special", "scipy.optimize", "ruamel.yaml", "rich.console")
_SQL_WRITES = ("COMMIT", "VACUUM", "CREATE TABLE units", "PRAGMA journal_mode", "PRAGMA wal_checkpoint")


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, **request):
        self._folder = tempfile.TemporaryDirectory(prefix="lux-output-")
        self.returncode = None
        self.pid = _ask(start=request | {"output": self._folder.name})

    def poll(self):
        return self._reap(os.WNOHANG)

    def _reap(self, options):
        if self.returncode is None:
            self.returncode = _ask(wait=[self.pid, options])
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self):
        while self._reap(0) is None:
            pass
        with self._folder as name:
            paths = (Path(name, "1"), Path(name, "2"))
            return tuple(path.read_text() if path.exists() else "" for path in paths)


class WarmProject(Project):
    def start(self, *args, crash_at=None, file_limit=None):
        """`file_limit` is the size in bytes past which no file can grow, as on a full disk."""
        return Forked(
            argv=list(map(str, args)),
            cwd=str(self.folder),
            env=self.env,
            crash_at=crash_at,
            file_limit=file_limit,
        )

    def crash(self, point, *args):
        """Whether the command reached that write, and died there."""
        code = finished(self.start(*args, crash_at=point), None).code
        assert code in (0, -signal.SIGKILL), code
        return code != 0

    def status(self):
        return self.lux("status", "campaign.yaml", "--json").json["status"]

    def check_bill(self, bill):
        """The audit passes, and brackets what the provider says. Returns the spend."""
        audit = lux.audit(self.folder, state_dir=self.env.get("LUX_HOME", self.folder / ".lux"))
        cost = money(audit.spend.cost_usd)
        assert audit.ok, audit.problems
        assert cost <= bill <= cost + money(audit.spend.in_doubt_usd), (audit.spend, bill)
        return to_json(audit.spend)

    def finish(self):
        """Run to the end in this process, which is cheaper still."""
        result = lux.run(self.folder, state_dir=self.env.get("LUX_HOME", self.folder / ".lux"))
        assert result.status == "completed", result.message
        return to_json(result)


def warm_project(folder, server, **keys):
    """As `adding_project`."""
    project = WarmProject(folder)
    project.settings = adding_project(folder, server, **keys).settings
    return project


@cache
def _parent():
    process = subprocess.Popen(
        [sys.executable, "-m", "tests.support.warm"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(process.communicate)
    return process


def _ask(**request):
    process = _parent()
    try:
        print(json.dumps(request), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())
    except BaseException:
        # After a timeout its answers would be out of step. It ends its children as it goes.
        process.terminate()
        _parent.cache_clear()
        raise


def _serve():
    for module in pkgutil.walk_packages(lux.__path__, "lux."):
        if not module.name.startswith(("lux.models.local", "lux.__main__")):
            try:
                importlib.import_module(module.name)
            except ImportError:
                continue  # It needs an extra.
    for name in _LIBRARIES:
        importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    children = set()
    try:
        for line in sys.stdin:
            print(json.dumps(_answer(json.loads(line), children)), flush=True)
    finally:
        for pid in children:
            os.kill(pid, signal.SIGKILL)


def _answer(request, children):
    if "wait" in request:
        pid, status = os.waitpid(*request["wait"])
        children.discard(pid)
        return os.waitstatus_to_exitcode(status) if pid else None
    if pid := os.fork():
        children.add(pid)
        return pid
    code = 1
    try:
        _become_lux(**request["start"])
    except SystemExit as exit:
        code = exit.code
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(code)


def _become_lux(argv, cwd, env, output, crash_at, file_limit):
    from lux.cli import main

    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor in (1, 2):
        os.dup2(os.open(Path(output, str(descriptor)), os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["lux", *argv]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if file_limit:
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    if crash_at:
        _crash_at(crash_at)
    main()


def _crash_at(point):
    count, write, connect = itertools.count(1), os.write, sqlite3.connect

    def reach(last_act=lambda: None):
        if next(count) == point:
            last_act()
            os.kill(os.getpid(), signal.SIGKILL)

    def before(function):
        return lambda *args, **options: (reach(), function(*args, **options))[1]

    def tearing_write(descriptor, data):
        reach()
        reach(lambda: write(descriptor, data[: len(data) // 2]))
        return write(descriptor, data)

    def tracing_connect(*args, **options):
        connection = connect(*args, **options)
        connection.set_trace_callback(lambda sql: sql.strip().startswith(_SQL_WRITES) and reach())
        return connection

    for name in ("fsync", "replace", "ftruncate", "unlink"):
        setattr(os, name, before(getattr(os, name)))
    os.write, sqlite3.connect = tearing_write, tracing_connect


if __name__ == "__main__":
    _serve()
