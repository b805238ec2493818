"""Read the files that a case or an assertion puts into a workspace."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from lux.core.errors import InputError
from lux.core.files import File, Files, inside
from lux.core.templates import as_text
from lux.core.text import missing_file, read_bytes, storable

# They are held in memory, and stored with each run.
MAX_BYTES = 100_000_000
_NEVER_COPIED = {".git", ".lux", "__pycache__", ".DS_Store", ".venv", "node_modules", ".env"}
_FORMS = (
    "Write a path, a list of paths, or `{path in the workspace: source}`, where a source may be `{text: …}`."
)


class FileSources:
    def __init__(
        self, folder: Path, other_roots: Sequence[Path] = (), private: Collection[Path] = ()
    ) -> None:
        """Sources lie under `folder` or another root. Nothing that is `private` is ever read."""
        self._folder = folder
        self._roots = [_real(root) for root in (folder, *other_roots)]
        self._private = private
        self._read: dict[Path, Files] = {}

    def read(self, written: object, also_beside: Path | None = None) -> Files:
        """A folder's contents go to the top of the workspace, and so does a file. Raises `InputError`."""
        files: dict[str, File] = {}
        for target, source in _pairs(written):
            for path, file in self._placed(target, source, also_beside):
                if files.setdefault(path, file) != file:
                    raise InputError(f"Two different files would both be `{path}`. Give one another path.")
        for path in files:
            if clash := next((p for p in map(str, PurePosixPath(path).parents) if p in files), None):
                raise InputError(f"`{clash}` would be both a file and a folder. Give one another path.")
        return files

    def _placed(self, target: str | None, source: object, beside: Path | None) -> Iterator[tuple[str, File]]:
        if target is not None and inside(target) is None:
            raise InputError(f"`{target}` leads out of the workspace. Write a relative path without `..`.")
        if isinstance(source, Mapping) and list(source) == ["text"] and inside(target or "") != ".":
            yield str(inside(target or "")), File(as_text(source["text"]).encode())
            return
        if not isinstance(source, str) or not source.strip() or "\0" in source or "\n" in source:
            raise InputError(_FORMS)
        path = self._folder / source
        if beside and not os.path.lexists(path) and os.path.lexists(beside / source):
            path = beside / source
        for name, file in self._source(path, source).items():
            to_folder = name or target is None or target.endswith("/") or inside(target) == "."
            yield PurePosixPath(target or "", name or (path.name if to_folder else "")).as_posix(), file

    def _source(self, path: Path, shown: str) -> Files:
        """A single file has the empty name."""
        real = _real(path)
        if not any(map(real.is_relative_to, self._roots)):
            raise InputError(f"`{shown}` leads out of the campaign's folder. Put a copy inside it.")
        if real in self._private:
            raise InputError(f"`{shown}` is the campaign or its cases, which an agent must not see.")
        if not os.path.lexists(real):
            raise InputError(missing_file(path, shown))
        if real not in self._read:
            files, size = {}, 0
            for name, each in self._walk(real, "", (real,), shown) if real.is_dir() else [("", real)]:
                data = read_bytes(each, str(PurePosixPath(shown, name)))
                if (size := size + len(data)) > MAX_BYTES:
                    raise InputError(
                        f"`{shown}` is over {MAX_BYTES // 10**6} MB. Fetch it in a set-up command."
                    )
                files[name] = File(data, bool(each.stat().st_mode & stat.S_IXUSR))
            self._read[real] = files
        return self._read[real]

    def _walk(
        self, folder: Path, prefix: str, above: tuple[Path, ...], shown: str
    ) -> Iterator[tuple[str, Path]]:
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            raise InputError(f"Cannot read `{PurePosixPath(shown, prefix)}`: {error.strerror}.") from None
        for entry in entries:
            real, name = _real(entry), prefix + entry.name
            if real in self._private or not _NEVER_COPIED.isdisjoint((entry.name, real.name)):
                continue
            named = storable(str(PurePosixPath(shown, name)))
            if storable(name) != name:
                raise InputError(f"The name of `{named}` is not valid Unicode. Rename it.")
            if not real.is_relative_to(above[0]) or real in above:
                raise InputError(
                    f"`{named}` is a link that leads out of its folder. Put a copy in its place."
                )
            if real.is_dir():
                yield from self._walk(real, f"{name}/", (*above, real), shown)
            else:
                yield name, real


def _pairs(written: object) -> Iterator[tuple[str | None, object]]:
    for item in written if isinstance(written, list | tuple) else [written]:
        if isinstance(item, Mapping):
            yield from item.items()
        else:
            yield None, item


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
