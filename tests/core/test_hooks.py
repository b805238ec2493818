import asyncio
import importlib
import os
import sys
import threading

import pytest

from lux.core import hook_files
from lux.core.errors import InputError, Paused
from lux.core.hooks import Hook, HookFailed, HookTimedOut
from tests.support.specs import write_files

APP = {
    "app.py": "from pkg import words\n\ndef answer():\n    import late\n    return words.WORD + late.END\n",
    "pkg/words.py": "from .base import WORD\n",
    "pkg/base.py": "WORD = 'one'\n",
    "late.py": "END = '.'\n",
    "data/a.txt": "a\n",
    "unused.py": "",
}


@pytest.fixture(autouse=True)
def as_python_runs_by_default(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)


def hook_in(folder, files, name="app:answer", depends_on=()):
    write_files(folder, files)
    return Hook(name, folder, depends_on)


def call(hook, *args, timeout=None):
    return asyncio.run(hook.call(*args, timeout=timeout))


def edit_keeping_size_and_time(path, old, new):
    status = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    "source",
    [
        "def answer(x): return x * 2",
        "async def answer(x): return x * 2",
        "class A:\n    async def __call__(self, x): return x * 2\nanswer = A()",
    ],
)
def test_plain_and_async_functions_are_called(tmp_path, source):
    assert call(hook_in(tmp_path, {"app.py": source}), 21) == 42


def test_nothing_is_left_in_the_users_folder(tmp_path):
    assert call(hook_in(tmp_path, APP)) == "one."
    assert list(tmp_path.rglob("__pycache__")) == []


def test_campaigns_with_the_same_module_names_stay_apart(tmp_path):
    first = hook_in(tmp_path / "a", APP)
    second = hook_in(tmp_path / "b", APP | {"pkg/base.py": "WORD = 'two'", "late.py": "END = '!'"})
    assert [call(hook) for hook in (first, second, first, second)] == ["one.", "two!", "one.", "two!"]
    with pytest.raises(InputError, match="There is no module `app`"):
        hook_in(tmp_path / "c", {"other.py": ""})


def test_an_edited_campaign_runs_its_new_code(tmp_path):
    files = APP | {"other.py": "from pkg.base import WORD\ndef answer(): return WORD"}
    assert call(hook_in(tmp_path, files)) == "one."
    edit_keeping_size_and_time(tmp_path / "pkg/base.py", "one", "two")
    assert call(Hook("other:answer", tmp_path)) == "two"
    assert call(Hook("app:answer", tmp_path)) == "two."


def test_data_read_on_import_is_read_again_after_an_edit(tmp_path):
    source = "from pathlib import Path\nT = Path(__file__).with_name('t.txt').read_text()\nanswer = lambda: T"
    assert call(hook_in(tmp_path, {"app.py": source, "t.txt": "a"}, depends_on=["*.txt"])) == "a"
    assert call(hook_in(tmp_path, {"t.txt": "b"}, depends_on=["*.txt"])) == "b"


def test_hooks_of_one_campaign_share_its_modules(tmp_path):
    put = hook_in(tmp_path / "a", {"app.py": "seen = []\nput = seen.append\nget = seen.copy"}, "app:put")
    call(put, 1)
    hook_in(tmp_path / "b", APP)
    assert call(Hook("app:get", tmp_path / "a")) == [1]


@pytest.fixture(params=[True, False], ids=["no bytecode", "bytecode"])
def hosted(request, tmp_path, monkeypatch):
    """A module that the host program imported itself."""
    write_files(tmp_path, {"hosted.py": "WORD = 'one'\nseen = []\ndef answer(): return WORD, seen, 1\n"})
    monkeypatch.setattr(sys, "dont_write_bytecode", request.param)
    monkeypatch.syspath_prepend(tmp_path)
    sys.modules.pop("hosted", None)
    module = importlib.import_module("hosted")
    module.seen.append("set up")
    yield module
    sys.modules.pop("hosted", None)


def test_the_hosts_own_module_is_kept_but_not_for_another_folder(tmp_path, tmp_path_factory, hosted):
    other = hook_in(tmp_path_factory.mktemp("other"), {"hosted.py": "answer = lambda: 2"}, "hosted:answer")
    assert call(other) == 2
    assert call(Hook("hosted:answer", tmp_path)) == ("one", ["set up"], 1)
    assert sys.modules["hosted"] is hosted


@pytest.mark.parametrize(
    ("old", "new", "expected"), [("one", "three", ("three", [], 1)), ("1", "2", ("one", [], 2))]
)
def test_the_hosts_module_is_not_kept_after_an_edit(tmp_path, hosted, old, new, expected):
    edit_keeping_size_and_time(tmp_path / "hosted.py", old, new)
    assert call(Hook("hosted:answer", tmp_path)) == expected


def test_identity_follows_content_and_not_place_or_line_endings(tmp_path):
    def identity(name, files):
        return hook_in(tmp_path / name, files, depends_on=["data"]).identity

    base = identity("base", APP)
    assert identity("crlf", {path: text.replace("\n", "\r\n") for path, text in APP.items()}) == base
    changed = [p for i, p in enumerate(APP) if identity(str(i), APP | {p: APP[p] + "# edit\n"}) != base]
    assert changed == [path for path in APP if path != "unused.py"]


def test_identity_covers_a_folder_that_the_hook_puts_on_the_import_path(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    source = (
        "import os, sys\nsys.path.insert(0, os.path.dirname(__file__) + '/src')\nfrom inner import answer"
    )
    before = hook_in(tmp_path, {"app.py": source, "src/inner.py": "answer = lambda: 1"})
    after = hook_in(tmp_path, {"src/inner.py": "answer = lambda: 2"})
    assert (call(after), after.identity != before.identity) == (2, True)


def test_an_installed_function_can_be_a_hook(tmp_path):
    assert call(Hook("string:capwords", tmp_path), "a b") == "A B"


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda folder: edit_keeping_size_and_time(folder / "pkg/base.py", "one", "two"), "pkg/base.py"),
        (lambda folder: (folder / "late.py").unlink(), "late.py"),
        (lambda folder: (folder / "data/b.txt").write_text(""), "data/b.txt"),
    ],
)
def test_verify_pauses_on_a_change(tmp_path, change, named):
    hook = hook_in(tmp_path, APP, depends_on=["data/*.txt"])
    write_files(tmp_path, APP | {"data/log": "", "unused.py": "edited"})
    hook.verify()
    change(tmp_path)
    for _ in range(2):
        with pytest.raises(Paused, match=f"`{named}`") as raised:
            hook.verify()
        assert raised.value.reason == "code_changed"


def test_verify_reads_no_file_that_has_not_moved(tmp_path, monkeypatch):
    monkeypatch.setattr(hook_files, "_SETTLED_NS", 0)
    hook = hook_in(tmp_path, APP)
    hook.verify()
    read = []
    monkeypatch.setattr(hook_files, "file_digest", read.append)
    hook.verify()
    assert read == []


@pytest.mark.parametrize(
    ("files", "name", "depends_on", "message"),
    [
        (APP, "ap:answer", (), "Did you mean `app`?"),
        (APP, "app.py:answer", (), "Leave out `.py`."),
        (APP, "app:anser", (), "Did you mean `answer`?"),
        (APP, "late:END", (), "is a str. Name a function."),
        (APP, "app", (), "Write `module:function`"),
        (APP, "app:answer", ["*.json"], "`*.json` matches no file"),
        ({"app.py": "\ndef f(:"}, "app:f", (), "SyntaxError: invalid syntax (app.py:2)"),
        ({"app.py": "import not_installed"}, "app:f", (), "(app.py:1). Install that package"),
        ({"app.py": "raise SystemExit(2)"}, "app:f", (), "__main__"),
        ({"random.py": "def f(): ..."}, "random:f", (), "Rename it."),
    ],
)
def test_a_hook_that_cannot_load_says_why(tmp_path, files, name, depends_on, message):
    with pytest.raises(InputError) as raised:
        hook_in(tmp_path, files, name, depends_on)
    assert message in str(raised.value)


@pytest.mark.parametrize("kind", ["def", "async def"])
@pytest.mark.parametrize("error", [ValueError, SystemExit, TimeoutError, asyncio.CancelledError])
def test_whatever_it_raises_is_a_failure_with_its_line(tmp_path, kind, error):
    hook = hook_in(tmp_path, {"app.py": f"{kind} answer(error):\n    raise error('no')"})
    with pytest.raises(HookFailed) as raised:
        call(hook, error, timeout=60)
    assert str(raised.value) == f"{error.__name__}: no (app.py:2)"


def test_a_failure_names_the_users_line_and_hides_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "sk-12345678")
    hook = hook_in(tmp_path, {"app.py": "import uuid\ndef answer(k):\n    uuid.SafeUUID(k)"})
    with pytest.raises(HookFailed, match=r"redacted.*\(app.py:3\)$"):
        call(hook, "sk-12345678")


@pytest.mark.parametrize(
    "source",
    [
        "def answer(event): event.wait()",
        "async def answer(_): await asyncio.Event().wait()",
        "async def answer(_):\n try: await asyncio.Event().wait()\n except BaseException: return 'late'",
    ],
)
def test_a_hook_that_hangs_times_out(tmp_path, source):
    release = threading.Event()
    with pytest.raises(HookTimedOut, match=r"0\.01 s"):
        call(hook_in(tmp_path, {"app.py": f"import asyncio\n{source}"}), release, timeout=0.01)
    release.set()


def test_each_concurrent_call_has_a_thread_and_threads_are_reused(tmp_path):
    source = (
        "import threading\ndef answer(barrier):\n    barrier.wait()\n    return threading.current_thread()"
    )
    hook = hook_in(tmp_path, {"app.py": source})

    async def wave():
        barrier = threading.Barrier(50, timeout=60)
        return set(await asyncio.gather(*(hook.call(barrier) for _ in range(50))))

    first = asyncio.run(wave())
    alive = set(threading.enumerate())
    assert len(first) == 50
    assert all(thread.daemon for thread in first)
    assert asyncio.run(wave()) <= alive
