"""Read the user's files into a candidate."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lux.core.errors import InputError, Location, Problems
from lux.core.text import decode, missing_file, read_bytes, storable
from lux.subjects.candidate import BASELINE, Candidate

# Every candidate is held in memory and stored.
MAX_BYTES = 100_000_000

_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_PROSE_SUFFIXES = (".md", ".txt", ".prompt")


@dataclass(frozen=True)
class Tree:
    """A folder that files are read from."""

    root: Path
    """With links resolved."""
    shown_as: str
    leaves_out: Callable[[str], bool] = lambda path: False
    """Given a path from the root, which for a folder ends in a slash."""

    def shown(self, path: str) -> str:
        return storable(os.path.normpath(Path(self.shown_as, path)))

    def read_files(self, paths: Iterable[str]) -> Candidate:
        """These files, all of which must be text."""
        return self._read(paths, text_only=True)

    def read_all(self) -> Candidate:
        return self._read(self._paths("", (self.root,)), text_only=False)

    def _read(self, paths: Iterable[str], *, text_only: bool) -> Candidate:
        problems = Problems()
        files, binaries, executables, size = {}, {}, set(), 0
        for path in paths:
            with problems.collect():
                status = self._status(path)
                if (size := size + status.st_size) > MAX_BYTES:
                    message = f"With this file the subject passes {MAX_BYTES // 10**6} MB. Use `exclude`."
                    problems.add(Location(self.shown(path)), message)
                    break
                data = read_bytes(self.root / path, self.shown(path))
                if text_only or path.lower().endswith(_PROSE_SUFFIXES) or _is_text(data):
                    files[path] = decode(data, self.shown(path))
                else:
                    binaries[path] = data
                if status.st_mode & stat.S_IXUSR:
                    executables.add(path)
        problems.raise_any()
        return Candidate(BASELINE, files, binaries, frozenset(executables))

    def _status(self, path: str) -> os.stat_result:
        shown, real = self.shown(path), real_path(self.root / path)
        if storable(path) != path:
            raise InputError(f"The name of `{shown}` is not valid Unicode. Rename it.")
        if not real.is_relative_to(self.root):
            raise InputError(
                f"`{shown}` is a link that leads out of `{self.shown_as}`. "
                "Put a copy in its place, name its target instead, or `exclude` it."
            )
        try:
            status = real.stat()
        except OSError as error:
            if os.path.lexists(self.root / path):
                raise InputError(f"Cannot read `{shown}`: {error.strerror}. Mend or `exclude` it.") from None
            raise InputError(missing_file(self.root / path, shown)) from None
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"`{shown}` is a folder, or a link back to one, and not a file. Remove it.")
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"`{shown}` is not a plain file. Remove or `exclude` it.")
        return status

    def _paths(self, prefix: str, above: tuple[Path, ...]) -> Iterator[str]:
        """Also yields the links that cannot be followed, for `_status` to refuse."""
        try:
            entries = sorted((self.root / prefix).iterdir())
        except OSError as error:
            raise InputError(f"Cannot read `{self.shown(prefix)}`: {error.strerror}.") from None
        for entry in entries:
            real, path = real_path(entry), prefix + entry.name
            slash = "/" if is_folder(real) else ""
            inside = real.is_relative_to(self.root)
            # A link must not bring back what was left out.
            names = [path, real.relative_to(self.root).as_posix()] if inside and real != self.root else [path]
            if any(self.leaves_out(name + slash) for name in names):
                continue
            if slash and inside and real not in above:
                yield from self._paths(f"{path}/", (*above, real))
            else:
                yield path


# Unlike the methods of Path, these two never raise on a loop of links or a name that is too long.
def real_path(path: Path) -> Path:
    return Path(os.path.realpath(path))


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def _is_text(data: bytes) -> bool:
    # Nearly any bytes decode as Windows-1252, and a PDF's offsets break if its line endings change.
    try:
        return not data.startswith(b"%PDF-") and not _CONTROL.search(decode(data, ""))
    except InputError:
        return False
