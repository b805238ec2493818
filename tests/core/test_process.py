import asyncio
import os
import select
import subprocess
import sys

import pytest

from lux.core.child import LOG_BYTES, Child
from lux.core.process import Finished, run_command

# Both the shell and its child hold the named pipe open for as long as they live.
LINGER = "exec 3>alive; sleep 600 & echo up >&3; echo started"


def run(script, cwd, timeout=60, **keywords):
    return asyncio.run(run_command(["sh", "-c", script], cwd, timeout=timeout, **keywords))


@pytest.fixture(autouse=True, params=["handle", "thread"])
def exit_watch(request, monkeypatch):
    """macOS has no handles for processes."""
    if request.param == "thread":
        monkeypatch.delattr(os, "pidfd_open", raising=False)


@pytest.fixture
def alive(tmp_path):
    """Gives what is next written to the pipe, or nothing once all who held it are gone."""
    os.mkfifo(tmp_path / "alive")
    pipe = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)

    def read():
        assert select.select([pipe], [], [], 30)[0], "a process outlived the command"
        return os.read(pipe, 100)

    yield read
    os.close(pipe)


def test_it_gives_the_code_and_both_streams(tmp_path):
    (tmp_path / "here").write_text("file\n")
    env = {"PATH": os.environ["PATH"], "WORD": "env"}
    finished = run(r"cat - here; echo $WORD >&2; printf '\377'; exit 3", tmp_path, env=env)
    assert finished == Finished(3, "file\nenv\n\ufffd", timed_out=False)


def test_it_keeps_the_end_of_a_long_output(tmp_path):
    output = run("head -c 2000000 /dev/zero; printf end", tmp_path).output
    assert output == "\0" * (LOG_BYTES - 3) + "end"


@pytest.mark.parametrize(("script", "echoed"), [("cat", 2_000_000), ("true", 0), ("exec <&-; sleep 0.1", 0)])
def test_a_long_input_is_sent_as_far_as_it_is_read(tmp_path, script, echoed):
    async def talk():
        child = Child(["sh", "-c", script], tmp_path, os.environ)
        child.write(b"x" * 2_000_000)
        child.close_input()
        result = await child.output(10**7), await child.wait()
        await child.end()
        return result

    assert asyncio.run(talk()) == ("x" * echoed, 0)


def test_a_missing_program_raises(tmp_path):
    with pytest.raises(FileNotFoundError):
        asyncio.run(run_command(["no-such-program"], tmp_path, timeout=60))


def test_a_child_that_holds_the_output_open_ends_with_the_command(tmp_path, alive):
    assert run(LINGER, tmp_path) == Finished(0, "started\n", timed_out=False)
    assert (alive(), alive()) == (b"up\n", b"")


def test_a_timeout_ends_the_whole_group(tmp_path, alive):
    assert run(f"trap '' TERM; {LINGER}; wait", tmp_path, timeout=1) == Finished(None, "started\n", True)
    assert (alive(), alive()) == (b"up\n", b"")


def test_cancelling_ends_the_whole_group(tmp_path, alive):
    async def cancel():
        task = asyncio.create_task(run_command(["sh", "-c", f"{LINGER}; wait"], tmp_path, timeout=None))
        assert await asyncio.to_thread(alive) == b"up\n"
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert alive() == b""


@pytest.mark.parametrize("own_group", [False, True])
def test_killing_lux_ends_the_whole_group(tmp_path, alive, own_group):
    # More output than a pipe holds, so that lux has finished starting it by the time that it is up.
    command = ["sh", "-c", f"head -c 200000 /dev/zero; {LINGER}; wait"]
    if own_group:
        if sys.platform != "linux":
            pytest.skip("Only Linux shows a process that left its group.")
        leave = "import os, sys; os.fork() and os.wait(); os.setpgid(0, 0); os.execvp('sh', sys.argv[1:])"
        command = [sys.executable, "-c", leave, *command]
    host = "import asyncio, sys\nfrom lux.core.process import run_command\n"
    host += "asyncio.run(run_command(sys.argv[1:], '.', timeout=60))"
    with subprocess.Popen([sys.executable, "-c", host, *command], cwd=tmp_path) as lux:
        assert alive() == b"up\n"
        lux.kill()
    assert alive() == b""
