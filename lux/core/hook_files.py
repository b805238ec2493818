"""The files that a hook's behaviour depends on, and whether they have changed."""

from __future__ import annotations

import ast
import codecs
import glob
import os
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import resolve_name
from pathlib import Path

from lux.core.hashing import digest_bytes

_LUX = Path(__file__).resolve().parents[1]
_INSTALLED = {"site-packages", "dist-packages"}
# A file system's clock is coarse: a file this young can change again and keep its times.
_SETTLED_NS = 50_000_000


def is_users(path: Path) -> bool:
    """Whether this code is the user's own, and not Python's, an installed package's or lux's."""
    libraries = (_LUX, Path(os.__file__).parent)
    return _INSTALLED.isdisjoint(path.parts) and not any(map(path.is_relative_to, libraries))


def local_modules(module: str, roots: Sequence[Path]) -> dict[str, Path]:
    """The file of `module` and of all that it imports from under `roots`, however deep or late."""
    found: dict[str, Path] = {}
    seen, waiting = set(), [module]
    while waiting:
        name = waiting.pop()
        if not name or name in seen:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        if path := _module_file(name, roots):
            found[name] = path
            waiting.extend(_imports(name, path))
    return found


def _module_file(name: str, roots: Sequence[Path]) -> Path | None:
    for root in roots:
        base = root.joinpath(*name.split("."))
        for path in (base / "__init__.py", base.with_name(f"{base.name}.py")):
            if os.path.isfile(path) and not path.is_relative_to(_LUX):  # noqa: PTH113 (never raises)
                return path
    return None


def _imports(name: str, path: Path) -> Iterator[str]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, OSError, RecursionError):
        return  # Importing it reports the fault, with its line.
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            try:
                source = resolve_name("." * node.level + (node.module or ""), package)
            except ImportError:
                continue
            yield from (f"{source}.{alias.name}" for alias in node.names)


def matching_files(pattern: str, folder: Path) -> set[Path]:
    """A folder stands for the files in it. Wildcards pass over hidden files and bytecode."""
    names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
    if not glob.has_magic(pattern):
        names += glob.glob(f"{pattern}/**", root_dir=folder, recursive=True)  # noqa: PTH207
    paths = (Path(os.path.normpath(folder / name)) for name in names)
    return {path for path in paths if "__pycache__" not in path.parts and path.is_file()}


def content_digest(data: bytes) -> str:
    """The same for a text file however its lines end."""
    if b"\0" not in data:
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return digest_bytes(data)


def file_digest(path: Path) -> str | None:
    try:
        return content_digest(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError):
        return None


def import_roots(folder: Path) -> list[Path]:
    """The folder, and those inside it that the user's code has put on the import path."""
    entries = (Path(entry).resolve() for entry in sys.path if isinstance(entry, str))
    return [folder, *(entry for entry in entries if folder in entry.parents and is_users(entry))]


class Watch:
    """Remembers files by content, and reads one again only when its size or times have moved."""

    def __init__(self, folder: Path, patterns: Sequence[str]) -> None:
        self.digests: dict[Path, str | None] = {}
        self._folder = folder
        self._patterns = patterns
        self._stamps: dict[Path, tuple[int, ...]] = {}
        self.matched = self._matches()
        parents = {parent for path in self.matched for parent in path.parents}
        self._folders = parents.difference(folder.parents) | {path.parent for path in self.matched}
        self.add(self.matched)

    def add(self, paths: Iterable[Path]) -> None:
        self.digests |= {path: file_digest(path) for path in paths if path not in self.digests}

    def changed(self) -> Path | None:
        """A file that was edited or removed, or that newly matches a pattern."""
        files, folders = self._moved(self.digests), self._moved(self._folders)
        for path in files:
            if file_digest(path) != self.digests[path]:
                return path
        if folders and (added := self._matches() - self.matched):
            return min(added)
        self._stamps |= {path: stamp for path, stamp in (files | folders).items() if stamp}
        return None

    def _matches(self) -> set[Path]:
        return {path for pattern in self._patterns for path in matching_files(pattern, self._folder)}

    def _moved(self, paths: Iterable[Path]) -> dict[Path, tuple[int, ...]]:
        return {path: stamp for path in paths if (stamp := _stamp(path)) != self._stamps.get(path)}


def _stamp(path: Path) -> tuple[int, ...]:
    """Empty when it proves nothing."""
    try:
        status = path.stat()
    except OSError:
        return ()
    if abs(time.time_ns() - status.st_ctime_ns) < _SETTLED_NS:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
