"""Wrap a command so that it reaches only what it needs."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from lux.core.errors import InputError
from lux.core.templates import render
from lux.core.text import shorten
from lux.spec.agent import SandboxSpec

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/nix/store")
_INSTALLED = ("bin", "lib", "lib64", "libexec", "pyvenv.cfg")
_MOST_LINKS = 8


class Sandbox(Protocol):
    own_exit_codes: Sequence[int] = ()
    """Those which mean that the command never ran."""

    def wrapped(self, argv: Sequence[str], root: Path, workspace: Path) -> list[str]:
        """`root` holds the workspace, and all else that the command may write."""

    def environment(self, home: Path) -> Mapping[str, str]:
        return {}

    def check(self) -> None:
        """Raise `InputError` if it cannot work here."""
        return


class Unconfined(Sandbox):
    def wrapped(self, argv: Sequence[str], root: Path, workspace: Path) -> list[str]:
        return list(argv)


class Wrapper(Sandbox):
    # As Docker, Podman, `env` and the shells use them.
    own_exit_codes = (125, 126, 127)

    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._command = command
        self._folder = folder

    def wrapped(self, argv: Sequence[str], root: Path, workspace: Path) -> list[str]:
        places = {"root": str(root), "workspace": str(workspace), "campaign": str(self._folder)}
        return [*(render(word, places) for word in self._command), *argv]

    def check(self) -> None:
        if not shutil.which(self.wrapped((), Path(), Path())[0]):
            raise InputError(f"The sandbox's `{self._command[0]}` is missing. Install it, or give its path.")


class Bubblewrap(Sandbox):
    """Nothing of the machine is there but its programs: no home folder, and no case file."""

    def __init__(self, spec: SandboxSpec, folder: Path, readable: Iterable[Path]) -> None:
        self._network = spec.network
        self._folder = folder
        self._named = [Path(os.path.normpath(folder / os.path.expanduser(path))) for path in spec.read]  # noqa: PTH111
        self._readable = [*readable, *self._named]

    def wrapped(self, argv: Sequence[str], root: Path, workspace: Path) -> list[str]:
        needed = dict.fromkeys([*_installation(argv[0], os.environ.get("PATH")), *self._readable])
        reading = _read_only(path for path in needed if not path.is_relative_to(root))
        writing = ["--bind", str(root), str(root), "--chdir", str(workspace)]
        return [*self._empty_machine(), *reading, *writing, "--", *argv]

    def _empty_machine(self) -> list[str]:
        words = ["bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
        words += ["--share-net"] if self._network else []
        words += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        words += _read_only([*map(Path, _SYSTEM), Path("/etc/resolv.conf").resolve()])
        if _in_system(folder := self._folder.resolve()):
            words += ["--tmpfs", str(folder)]
        return words

    def environment(self, home: Path) -> Mapping[str, str]:
        return {"HOME": str(home), "TMPDIR": "/tmp"}

    def check(self) -> None:
        if not shutil.which("bwrap"):
            raise InputError(
                "The sandbox `bubblewrap` is missing. Install it (Linux only), or give `sandbox` a wrapper."
            )
        for path in self._named:
            if not os.path.lexists(path):
                raise InputError(f"`sandbox.read` names `{path}`, which does not exist. Check the path.")
        try:
            trial = [*self._empty_machine(), "--", "/bin/sh", "-c", ":"]
            subprocess.run(trial, stdin=subprocess.DEVNULL, capture_output=True, timeout=30, check=True)
        except (OSError, subprocess.SubprocessError) as error:
            said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip() or str(error)
            raise InputError(
                f"bubblewrap cannot make a sandbox here: {shorten(said)}\n"
                "Allow unprivileged user namespaces, or give `sandbox` a wrapper."
            ) from None


def _read_only(paths: Iterable[Path]) -> list[str]:
    return [word for path in paths for word in ("--ro-bind-try", str(path), str(path))]


def _in_system(path: Path) -> bool:
    return any(map(path.is_relative_to, _SYSTEM))


@lru_cache(maxsize=64)
def _installation(program: str, search: str | None) -> tuple[Path, ...]:
    """What a program needs in order to start: itself, its interpreter, and their libraries."""
    found = shutil.which(program, path=search)
    files = list(_link_chain(Path(found))) if found else []
    if files and (interpreter := _interpreter(files[-1], search)):
        files += _link_chain(interpreter)
    return tuple(part for file in files for part in _parts(file))


def _link_chain(path: Path) -> Iterator[Path]:
    for _ in range(_MOST_LINKS):
        yield path
        if not path.is_symlink():
            return
        path = Path(os.path.normpath(path.parent / path.readlink()))


def _interpreter(script: Path, search: str | None) -> Path | None:
    with suppress(OSError), script.open("rb") as file:
        if (line := file.readline(256)).startswith(b"#!"):
            words = [word for word in os.fsdecode(line[2:]).split() if not word.startswith("-")]
            words = words[1:] if words and words[0].endswith("/env") else words
            return Path(found) if words and (found := shutil.which(words[0], path=search)) else None
    return None


def _parts(file: Path) -> list[Path]:
    if "node_modules" in file.parts:
        return [Path(*file.parts[: file.parts.index("node_modules") + 1])]
    if file.parent.name == "bin":
        prefix = file.parent.parent
        return [] if str(prefix) in ("/", "/usr") else [prefix / name for name in _INSTALLED]
    return [] if _in_system(file) or file.is_symlink() else [file]


def sandbox_for(spec: SandboxSpec | None, folder: Path, readable: Iterable[Path]) -> Sandbox:
    if spec is None:
        return Unconfined()
    if spec.command is None:
        return Bubblewrap(spec, folder, readable)
    program, *rest = spec.command
    return Wrapper(
        [str(folder / program) if "/" in program and "{{" not in program else program, *rest], folder
    )
